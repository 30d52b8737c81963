"""A case that goes on: sizes that are answered or corrected, other models, and another target."""

import pytest

from assistant import BadInput
from assistant.service.follow_up import extended
from assistant.service.records import Request
from assistant.service.unused_sizes import about_an_unused_size, hinted_size
from assistant.sizes import sizes_in
from tests.chat.case_files import LOG, MODEL, zipped
from tests.core.graphs import build
from tests.service import samples
from tests.service.harness import id_of

ASKED = "What height and width do you feed the input 'right'?"


def follow(server, earlier, *files, **fields):
    return server.ask(*files, path=f"/cases/{id_of(earlier)}/follow-up", wait=120, **fields)


@pytest.mark.parametrize(
    ("earlier", "question", "answer", "shapes"),
    [
        (["left=1x8"], ASKED, "right=1x6", ["left=1x8", "right=1x6"]),
        (["left=1x8"], ASKED, "--shape left=1x4 --shape right=1x6", ["left=1x4", "right=1x6"]),
        (["left=1x8"], ASKED, "24x32", ["left=1x8"]),
        (["left=1x8", "right=1x6"], "", "--shape right=1x4", ["left=1x8", "right=1x4"]),
        (["1x3x24x32"], "", "48x64", ["48x64"]),
        (["image=24x32x5x6x7"], "", "sorry, it is 48 by 64", ["image=48x64"]),
        *(
            (["1x3x24x32"], "", words, ["32x32"])
            for words in ("Actually the input size is 32x32", "no, 32x32", "I meant 32", "imgsz=32x32")
        ),
        *(
            (["1x3x24x32"], "", words, ["1x3x24x32"])
            for words in (
                "thanks",
                "my camera is 1920x1080",
                "Got shape [1, 84, 8400]",
                "I cut them 1 by 1",
                "try 2022",
                "it's 4.8",
                "is it 64x64?",
                "my image is 1920x1080",
                "that fixed it at 640",
                "Thanks, 100%",
                "#123",
                "ok 200",
                "anchors=10,13,16,30",
                "kernel=3x3",
                "is image=1x3x48x64 right?",
                "not 48x64",
            )
        ),
        (["left=1x8", "right=1x6"], "", "right=1x4", ["left=1x8", "right=1x4"]),
        (["1x3x24x32"], "", "hmm, try 300", ["300x300"]),
        (["left?=1x8"], "", "left=1x4", ["left=1x4"]),
        ([], ASKED, "--shape 1x3x24x32", ["1x3x24x32"]),
        (["1x3x24x32"], "", "image=1x3x48x64", ["image=1x3x48x64"]),
        ([], ASKED, "> For example: --shape 1x3x224x224\n\n48x64", []),
        ([], ASKED, "Not --shape 1x3x224x224, please", []),
        ([], ASKED, "--shape 1x3x224x224 is wrong, input shape is (1, 3, 48, 64)", []),
        ([], ASKED, 'You said "use --shape 1x3x224x224". Mine is height 48, width 64', []),
        ([], ASKED, "Can I avoid --shape 1x3x224x224 and keep it dynamic?", []),
        ([], ASKED, "I don't want to use --shape 1x3x224x224", []),
        ([], ASKED, "the input is HxW=48x64", []),
        ([], ASKED, "run --shape 48x64, as in: diagnose m.onnx --shape 48x64", ["48x64"]),
        (["1x3x24x32"], "", "input=1x3x48x64", ["1x3x48x64"]),
        (["1x3x24x32"], "", '--shape "image=1x3x48x64"', ["image=1x3x48x64"]),
        ([], "", "right=1x6", ["right=1x6"]),
        ([], ASKED, "left=1x8, right=1,6", ["left=1x8", "right=1,6"]),
        ([], ASKED, "left=1x8 and right=1x6.", ["left=1x8", "right=1x6"]),
        (["left=1x8", "right=1x6"], "", "sorry, I meant left=1x4, not 1x8", ["right=1x6", "left=1x4"]),
        *(
            (["1x3x24x32"], "", words, ["48x64"])
            for words in (
                "the input size is 48x64, not 24x32",
                "it should be 48 by 64 instead of 24 by 32",
                "not 24x32 but 48x64",
                "Yes that is the right one, use --shape 48x64.",
            )
        ),
    ],
)
def test_the_shapes_after_an_answer(earlier, question, answer, shapes):
    assert extended(Request(shapes=earlier), Request(text=answer), question).shapes == shapes


def test_a_size_for_one_of_two_inputs_must_name_it():
    with pytest.raises(BadInput, match="as in right=48x64"):
        extended(Request(shapes=["left=1x8", "right=1x6"]), Request(text="48x64"))


@pytest.mark.parametrize(
    ("answers", "size"),
    [
        (["The input size is 64 by 48"], (64, 48)),
        (["it is 64 by 48"], (64, 48)),
        (["1x3x64x64", "my camera is 1920x1080"], (1, 3, 64, 64)),
        (["64x64", "the camera's resolution is 1920x1080"], (64, 64)),
        (["64x64", "sorry, 32x32"], (32, 32)),
        (["48x64", "as I checked again, the input is 24x32 instead of 48x64"], (24, 32)),
        (["640", "change to 320x320"], (320, 320)),
    ],
)
def test_the_size_that_answers_in_words_come_to(answers, size):
    request = Request()
    for answer in answers:
        request = extended(request, Request(text=answer), ASKED)
    assert sizes_in(request.text)[0] == size


def test_a_size_at_which_it_fails_is_not_a_rejected_one():
    assert sizes_in("It works at 48x64 but not 24x32.")[0] == (24, 32)
    assert sizes_in("The model works at 48x64 and not 24x32")[0] == (24, 32)
    assert sizes_in("Why not 24x32?") == [(24, 32)]


def test_a_new_model_takes_only_the_shapes_of_inputs_that_it_has(server):
    def model(name):
        graph = f"g (float[1,3,h,w] {name}) => (int64[4] y) {{ y = Shape ({name}) }}"
        return f"{name}.onnx", build(graph).SerializeToString()

    first = server.ask(model("left"), target=samples.OPENCV, shape="left=1x3x8x8", wait=120)
    other = follow(server, first, model("right"))
    assert "'right'" in other.json()["questions"][0]
    assert "--shape 1x3x8x8" in follow(server, other, model("left")).json()["command"]


def test_an_archive_of_the_same_name_with_only_a_log_leaves_the_model(server):
    first = server.ask(("files.zip", zipped(net_onnx=samples.sound()[1])), target=samples.RUNTIME, wait=120)
    second = follow(server, first, ("files.zip", zipped(error_txt=b"Error: it broke")))
    assert "net.onnx" in second.json()["command"]


@pytest.mark.parametrize("fault", ["cut short", "two models"])
def test_a_corrected_archive_replaces_the_one_of_its_name(server, fault):
    good, both = (
        zipped(a_onnx=samples.sound()[1]),
        zipped(a_onnx=samples.sound()[1], b_onnx=samples.sound(1)[1]),
    )
    first = server.ask(("files.zip", good[:-30] if fault == "cut short" else both), target=samples.RUNTIME)
    assert server.finished(id_of(first))["state"] == "failed"
    assert "a.onnx" in follow(server, first, ("files.zip", good)).json()["command"]


def test_a_name_that_the_model_lacks_is_dropped():
    earlier, error = Request(shapes=["lft=1x8", "right=1x6"]), "The model has no input 'lft'."
    assert extended(earlier, Request(shapes=["left=1x8"]), "", error).shapes == ["right=1x6", "left=1x8"]


def test_two_inputs_are_sized_one_at_a_time(server):
    graph = """g (float[1,3,h,w] left, float[1,4,p,q] right) => (int64[4] y, int64[4] z) {
        y = Shape (left)
        z = Shape (right)
    }"""
    first = server.ask(("m.onnx", build(graph).SerializeToString()), target=samples.OPENCV, wait=120)
    second = follow(server, first, log="left=1x3x8x8")
    assert "--shape left=1x3x8x8 --shape right=" in second.json()["questions"][0]
    third = follow(server, second, log="right=1x4x6x6").json()
    assert "--shape left=1x3x8x8 --shape right=1x4x6x6" in third["command"]


def test_a_size_that_does_not_fit_is_named_and_one_in_words_is_used(server):
    first = server.ask(("m.onnx", MODEL), log=LOG, wait=120)
    second = follow(server, first, log="1x24x32x3")
    assert "can't be" not in first.json()["questions"][0]
    assert "can't be the 1x24x32x3" in second.json()["questions"][0]
    third = follow(server, second, log="24 32").json()
    assert (third["status"], "1x3x24x32" in third["command"]) == ("repaired", True)


@pytest.mark.parametrize(
    ("text", "overruled"),
    [
        ("I checked, and the images are 48x64", "48x64"),
        ("my model needs 96x128", "96x128"),
        ("I had height and width swapped, the input is 600x800 then", "600x800"),
        ("can I get a batch? The input is 4x3x800x600", "4x3x800x600"),
        ("trained at 48x64\n\nbut the input is 800x600", None),
        ("the input is 1x3x800x600", None),
        ("my camera gives 1920x1080", None),
        ("I get 1x12x4 from it", None),
        ("The result has shape (12, 4). Is that right?", None),
        ("The output looks wrong, my images are 48x64.\n\nThanks!", "48x64"),
        (
            "The input tensor cannot be reshaped to the requested shape. Input shape:{1,4,48,64}, requested "
            "shape:{1,4,768}",
            None,
        ),
    ],
)
def test_only_a_size_that_may_be_a_correction_counts_as_overruled(text, overruled):
    said = about_an_unused_size(hinted_size(text), "onnx-medic diagnose m.onnx --shape 1x3x800x600")
    assert (said and said.split()[2]) == overruled


def test_a_size_that_a_shape_overrules_is_named_with_the_way_to_use_it(server):
    def unused(answer):
        return [line for line in answer.json()["summary"] if "was not used" in line]

    first = server.ask(("m.onnx", MODEL), ("error.log", LOG.encode()), shape="1x3x24x32", wait=120)
    second = follow(server, first, log="I looked at the training script again, and the images are 48x64")
    assert "1x3x24x32" in second.json()["command"]
    assert unused(second)[0].endswith("If it is the right one, send --shape 48x64.")
    third = follow(server, second, shape="--shape 40x56")
    assert "1x3x40x56" in third.json()["command"]
    assert unused(first) == unused(third) == []


def test_a_size_in_words_outranks_one_in_a_log_file(server):
    first = server.ask(("m.onnx", MODEL), ("error.log", f"input size: 16x16\n{LOG}".encode()), wait=120)
    assert "1x3x16x16" in first.json()["command"]
    second = follow(server, first, log="sorry, it is 24x32")
    assert "1x3x24x32" in second.json()["command"]
    assert "1x3x24x32" in follow(server, second, log="Is the output order the same?").json()["command"]


def test_an_answer_is_corrected_in_a_case_with_no_log(server):
    answer = server.ask(("m.onnx", MODEL), target=samples.OPENCV, log="The input size is 24x32", wait=120)
    assert "1x3x48x64" in follow(server, answer, log="no, I need 48x64").json()["command"]


def test_a_pasted_command_gives_its_target_with_its_shape():
    request = extended(
        Request(), Request(text="onnx-medic diagnose m.onnx --target opencv@4.8 --shape 48x64")
    )
    assert (request.target, request.shapes) == ("opencv@4.8", ["48x64"])


def test_a_size_corrects_a_shape_whose_name_the_model_lacks():
    error = "The model has no input 'img'."
    assert extended(Request(shapes=["img=1x8"]), Request(text="1x6"), "", error).shapes == ["1x6"]


def test_a_wrong_number_of_channels_is_named_as_the_cause(server):
    answer = server.ask(("m.onnx", MODEL), log=LOG, shape="1x1x24x32", wait=120)
    assert answer.status_code == 422
    assert "another number of channels. Try --shape 1x3x24x32." in answer.text


def test_a_model_in_an_archive_replaces_the_old_one_and_other_archives_do_not(server):
    answer = server.ask(samples.sound(), target=samples.RUNTIME, wait=120)
    for name, content, model in [
        ("a.zip", zipped(second_onnx=samples.sound(1)[1]), "second.onnx"),
        ("b.zip", zipped(third_onnx=samples.sound(2)[1]), "third.onnx"),
        ("c.zip", zipped(weights_bin=bytes(range(200))), "third.onnx"),
        ("fourth.onnx", samples.sound(3)[1], "fourth.onnx"),
    ]:
        answer = follow(server, answer, (name, content))
        assert model in answer.json()["command"]


@pytest.mark.parametrize(
    "model", [("m.onnx", MODEL), ("m.zip", zipped(m_onnx=MODEL))], ids=["bare", "packed"]
)
def test_a_log_in_an_archive_is_kept_when_the_model_follows(server, model):
    first = server.ask(("logs.zip", zipped(log_txt=LOG)), wait=120)
    assert follow(server, first, model, shape="1x3x24x32").json()["status"] == "repaired"


@pytest.mark.parametrize(
    ("toolchain", "log"),
    [
        ("barracuda", "OnnxImportException: Unknown type ArgMax encountered while parsing layer 12."),
        ("openvino", "OpenVINO does not support the following ONNX operations: ArgMax"),
    ],
)
def test_the_log_of_another_toolchain_is_not_given_as_the_cause(server, toolchain, log):
    sound = server.ask(samples.sound(), log=log, target=samples.OPENCV, wait=120).json()
    assert "did not happen" not in " ".join(sound["summary"])
    report = server.ask(samples.broken(), log=log, target=samples.OPENCV, wait=120).json()
    assert [finding["toolchain"] for finding in report["findings"]][-1] == toolchain
    assert report["findings"][0]["toolchain"] == "opencv"
    assert "ArgMax" not in " ".join(report["summary"])
    assert "Your log is from another toolchain" in " ".join(report["notes"])
