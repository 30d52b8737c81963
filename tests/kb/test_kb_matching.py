import subprocess
import sys

import pytest

import kb
from kb.operators import operator_advice
from kb.phrases import Phrase


def opencv_carries_on(op, node, error):
    return (
        "[ERROR:0@0.1] handleNode DNN/ONNX: Potential problem during processing "
        f"node with 1 inputs and 1 outputs: [{op}]:(onnx_node!{node}) from domain='ai.onnx'\n"
        f"OpenCV(4.6.0) error: (-215:Assertion failed) {error} in function 'getMemoryShapes'\n\n"
    )


def ids(text):
    return [match.id for match in kb.load().match(text)]


def example(id):
    return kb.load().get(id).examples[0].log


def test_a_cascade_is_reported_once_root_cause_first():
    log = (
        opencv_carries_on("Identity", "copy", "inputs.size()")
        + opencv_carries_on("Transpose", "turn", "(int)_numAxes == inputs[0].size()")
        + opencv_carries_on("Softmax", "probs", "normalize_axis 'axis >= -dims && axis < dims'")
    )
    [match] = kb.load().match(log)
    assert (match.id, match.op, match.node) == ("opencv/layer-without-inputs", "Identity", "copy")
    assert match.knock_on == ("Transpose turn", "Softmax probs")
    assert match.version == "4.6.0"


@pytest.mark.parametrize(
    "pair",
    [
        ("opencv/unsupported-operator", "barracuda/rank-above-4"),
        ("opencv/unsupported-operator", "opencv/permute-rank"),
        ("opencv/dynamic-shape", "opencv/cannot-read-file"),
        ("myriad/scatter-nd", "openvino/input-shape"),
        ("openvino/node-rejected", "depthai/anchor-mask"),
    ],
)
def test_unrelated_failures_each_get_a_finding(pair):
    assert ids("\n".join(map(example, pair))) == list(pair)


def test_a_node_that_openvino_made_from_the_failing_one_is_no_second_failure():
    outer = "RuntimeError: While validating ONNX node '<Node(Resize): grow>':\n"
    check = "Check 'element::Type::merge(a, b, c)' failed at core/src/op/util/elementwise_args.cpp:36:\n"
    inner = "While validating node 'v1::Divide Divide_7 () -> ()' with friendly_name 'Divide_7':\n"
    cause = "Argument element types are inconsistent."
    [match] = kb.load().match(outer + check + inner + cause)
    assert (match.id, match.op, match.node) == ("openvino/element-types", "Resize", "grow")


def test_a_finding_does_not_borrow_the_node_of_another_failure():
    log = example("opencv/unsupported-operator") + example("opencv/cannot-read-file")
    assert [match.node for match in kb.load().match(log)] == ["y", None]


def test_a_warning_comes_after_the_error():
    log = example("depthai/shaves-hint") + example("depthai/anchor-mask")
    assert ids(log) == ["depthai/anchor-mask", "depthai/shaves-hint"]


def test_repeats_are_one_finding():
    assert ids(example("depthai/input-image-size") * 5000) == ["depthai/input-image-size"]


def test_advice_is_about_each_operator_named():
    [match] = kb.load().match("does not support the following ONNX operations: GridSample, Mod, Mod")
    assert match.op == "GridSample"
    assert match.title.endswith("GridSample, Mod")
    assert "grid_sample" in match.remedy
    assert "a % n" in match.remedy


@pytest.mark.parametrize("op", ["com.microsoft.FastGelu", "aten::im2col", "BatchedNMS_TRT", "DeformConv-19"])
def test_advice_ignores_how_a_log_decorates_the_operator(op):
    assert operator_advice([op]) != operator_advice(["NoSuchOperator"])


def test_an_operator_is_spelled_as_in_the_log_and_advised_on_by_its_name():
    [match] = kb.load().match(
        "Exporting the operator 'aten::__ior_' to ONNX opset version 17 is not supported"
    )
    assert match.op == "aten::__ior_"
    assert "a = a | b" in match.remedy


def test_a_known_toolchain_with_no_entry_gets_family():
    line = "OpenCV(4.9.0) /home/ann/modules/dnn/src/ocl/spatial.cpp:9: error: (-1) kernel sulks"
    [match] = kb.load().match(f"starting\n{line}\nstopped")
    assert (match.confidence, match.toolchain, match.version) == ("family", "opencv", "4.9.0")
    assert match.evidence == line.replace("ann", "user")
    assert "Send" in match.remedy


@pytest.mark.parametrize(
    "log",
    [
        "",
        "OpenCV(4.8.0) highgui/src/window.cpp:971: error: (-215:Assertion failed) size.width>0",
        "ArgumentOutOfRangeException: Index was out of range.\nBag.Update () (at Assets/Bag.cs:12)",
        "ModuleNotFoundError: No module named 'onnxruntime'",
        "RuntimeError: No available devices",
        "ValueError: could not broadcast input array from shape (3,4) into shape (4,3)",
        "AttributeError: module 'numpy' has no attribute 'float'",
    ],
)
def test_anything_else_gets_no_finding(log):
    assert ids(log) == []


@pytest.mark.parametrize(
    "log",
    [
        "terminate called after throwing an instance of 'ov::Exception'\n  what():  no OpenCL platform",
        "[ONNXRuntimeError] : 1 : FAIL : provider_bridge_ort.cc:1193 Failed to load library libcuda.so",
        "Error: Incompatible dimensions for matrix multiplication\n    at run (node:internal/main:17:47)",
        "Inference request failed with status 401",
        "E RKNN: [10:10:10.100] input dtype is undefine!",
        "I have an issue with param file reading in my ROS2 launch file.",
        "I think the IR version of the ONNX model may be too old for my runtime.",
        "except onnx.onnx_cpp2py_export.checker.ValidationError as e:\nImportError: DLL load failed",
        "net_impl.cpp:95: error: no declaration matches 'cv::dnn::Net::Impl::getLayerInstance'",
        "I built OpenVINO to enable loading models from Model Optimizer, but cmake fails",
        "This model contains a softmax operation on dimension 1 and my accuracy is bad.",
        "InvalidArgumentError: The input tensor cannot be reshaped to the target size",
        "RuntimeError: user with requested id=-1 not found",
        "Error (GPIO4 is neither input nor output)",
    ],
)
def test_a_general_entry_leaves_other_programs_and_the_installation_alone(log):
    assert [match.id for match in kb.load().match(log) if match.confidence == "matched"] == []


def test_names_from_a_log_stay_text():
    [match] = kb.load().match('Can\'t create layer "a`\n\n# {{ 7*7 }}" of type "Mod"')
    assert "`a' # {{ 7*7 }}`" in match.explanation


def test_a_log_is_matched_without_heavy_imports():
    code = (
        "import sys, kb; base = kb.load(); log = 'KeyError: 3'; base.match(log); base.answer(log)\n"
        "assert base.match('Blob 7 not found in const blobs')\n"
        "print(*{'numpy', 'onnx', 'pydantic', 'sqlite_utils'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_there_are_enough_entries_and_all_load():
    assert len(kb.load().entries) >= 200
    assert kb.load().problems == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [("myriad_compile -m net.xml -ip U8", "myriad"), ("benchmark_app -m net.xml", "openvino")],
)
def test_a_shared_message_belongs_to_the_program_that_was_run(command, expected):
    [match] = kb.load().match(f"{command}\nThe support of IR v7 has been removed from the product.")
    assert (match.id, match.toolchain) == ("openvino/ir-too-old", expected)


def test_an_error_of_opencvs_openvino_backend_promises_no_repair():
    message = "Unsupported dynamic ops: v3::NonZero picked (mask[0]:u8{16}) -> (i32{1,[0, 16]})"
    [alone] = kb.load().match(message)
    [inside] = kb.load().match(
        "OpenCV(4.5.3) ie_ngraph.cpp:747: error: (-2:Unspecified error) "
        f"Failed to initialize Inference Engine backend (device = CPU): {message}"
    )
    assert inside.id == alone.id
    assert (alone.toolchain, alone.repairable, alone.default_version) == ("openvino", "maybe", "2021.4")
    assert (inside.toolchain, inside.repairable, inside.default_version) == ("opencv", "no", None)
    assert inside.version == "4.5.3"


def places(text):
    return [(match.id, match.op, match.node) for match in kb.load().match(text)]


@pytest.mark.parametrize(
    ("source", "log", "nodes"),
    [
        ("stalled at {node:text}", "stalled at a.1 + b.\nnext", ["a.1 + b"]),
        ("stalled at {node:text}", "stalled at a...", ["a..."]),
        ("stalled at '{node:text}'", "stalled at 'a.'", ["a."]),
        ("stalled at '{node:text}'", "stalled at 'a +\n(Unnamed Layer* 3)'", ["a + (Unnamed Layer* 3)"]),
        ("stalled at '{node:text}'", "stalled at 'a\nterminate called after 'x'", []),
        ("stalled at {node:text}.", "stalled at a\n[E] x.", []),
        ("stalled at {node:text}.", "stalled at a\nAborted.", []),
        ("Node ({node:text}) has stalled", "Node (a) is fine\nand then Node (b) has stalled", ["b"]),
        ("at ({node:text}) ... has stalled", "at (a\nand then at (b) it has stalled", ["b"]),
    ],
)
def test_a_text_hole_holds_the_value_and_no_more(source, log, nodes):
    assert [found.values["node"] for found in Phrase(source).find(log.encode())] == nodes


@pytest.mark.parametrize(
    ("log", "place"),
    [
        (
            "Node (outer) Op (Loop) [TypeInferenceError] Graph attribute inferencing failed: Type Error: "
            "Type (tensor(float)) of output arg (y) of node (inner) does not match expected type",
            (None, "inner"),
        ),
        (
            "Non-zero status code returned while running If node. Name:'outer' Status Message: Non-zero "
            "status code returned while running Reshape node. Name:'' Status Message: The input tensor "
            "cannot be reshaped to the requested shape",
            ("Reshape", None),
        ),
        (
            "Non-zero status code returned while running Loop node. Name:'' Status Message: "
            "Invalid rank for input: inner Got: 2 Expected: 3",
            (None, "inner"),
        ),
    ],
)
def test_a_node_is_not_mixed_up_with_the_one_around_it(log, place):
    assert places(log)[0][1:] == place


def plugin_search(op):
    return (
        f"[I] [TRT] No importer registered for op: {op}. Attempting to import as plugin.\n"
        f"[I] [TRT] Searching for plugin: {op}, plugin_version: 1, plugin_namespace:\n"
    )


def test_a_plugin_that_loads_is_no_failure():
    loaded = plugin_search("Decode") + "[I] [TRT] Successfully created plugin: Decode\n"
    missing = plugin_search("Warp") + "Plugin not found, are the plugin name, version, and namespace correct?"
    assert ids(loaded) == []
    assert places(loaded + missing) == [("tensorrt/unknown-op", "Warp", None)]


@pytest.mark.parametrize(
    ("log", "op"),
    [
        (
            "Reshape node. Name:'a/b' Status Message: "
            "The input tensor cannot be reshaped to the requested shape",
            "Reshape",
        ),
        (
            "layer a/b of type Reshape. Only tensors of rank 4 or less are supported, but got rank 5",
            "Reshape",
        ),
        ("node a/b (Floor) types check error: input #0 has type S32, but FP16 is expected", "Floor"),
        ('layer "a/b": unsupported layer type "CumSum"', "CumSum"),
    ],
)
def test_a_message_cut_at_its_start_still_gives_its_node(log, op):
    assert [place[1:] for place in places(log)] == [(op, "a/b")]


def test_only_the_refusal_of_blobconverter_itself_belongs_to_depthai():
    refusal = example("myriad/service-error")
    assert [match.toolchain for match in kb.load().match(refusal)] == ["depthai"]
    assert kb.load().match(example("myriad/scatter-nd") + refusal)[0].toolchain == "myriad"


def test_a_name_may_hold_fixed_words():
    phrase = Phrase("{node:all}(Unnamed Layer* {_:int}) [{op:text}]")
    [found] = phrase.find(b"3:  (Unnamed Layer* 7)\n[Matrix Multiply]: bad")
    assert found.values == {"node": "(Unnamed Layer* 7) [Matrix Multiply]", "op": "Matrix Multiply"}


@pytest.mark.parametrize(
    ("words", "op"),
    [
        ("GatherND wants a constant", "GatherND"),
        ("Shape is wrong. If you can, fix it", None),
        ("GatherND feeds ScatterND", None),
        ("see /docs/GatherND and MyGatherND", None),
        ("something is wrong\nGatherND was fine", None),
    ],
)
def test_an_operator_is_read_from_the_message_only_when_it_is_beyond_doubt(words, op):
    [match] = kb.load().match(f"onnx_importer.cpp:77: error: (-2:Unspecified error) {words}")
    assert match.op == op


@pytest.mark.parametrize(
    ("source", "whole", "cut"),
    [
        ("E build: failed", "[12] E build: failed", "make build: failed"),
        ("no attribute 'bool'", "no attribute bool here", "no attribute 'bool8'"),
        ("layer {_:int} {node} failed", "layer 5 conv failed", "layer 57 failed"),
        ("{op} {node} is wrong", "Conv\nfirst is wrong", "Conv is wrong"),
    ],
)
def test_a_phrase_does_not_cut_a_word_in_two(source, whole, cut):
    assert list(Phrase(source).find(whole.encode()))
    assert not list(Phrase(source).find(cut.encode()))


def test_each_phrase_of_an_entry_gives_what_it_captures():
    [match] = kb.load().match(
        "RuntimeError: invalid external data: ExternalDataInfo(data_full_path: big.data, offset: 0)"
    )
    assert "`big.data`" in match.explanation


def test_a_general_message_with_no_node_follows_the_cause_however_far_away():
    frames = '  File "graph.py", line 7, in step\n    return run(state)\n' * 200
    pair = example("torch/dynamo-export-failed"), example("torch/cond-branches-differ")
    assert ids(frames.join(pair))[0] == "torch/cond-branches-differ"


def test_bold_type_in_a_message_is_no_part_of_it():
    [match] = kb.load().match("Unknown type **Einsum** encountered while parsing layer **mix**.")
    assert (match.op, match.node) == ("Einsum", "mix")
    code = "f(**a, **b)\ng(void** p, char** q)\n2 ** 3 ** 4"
    assert kb.clean(code) == code


def test_a_message_with_a_space_after_every_letter_is_closed_up():
    message = "Non-zero status code returned while running Conv node. Name:'stem_3' Status Message: bad"
    [match] = kb.load().match(f"It prints\n{' '.join(message)} \nand stops")
    assert (match.op, match.node) == ("Conv", "stem_3")
    row = "the e row: " + "1 0 " * 30
    assert kb.clean(row) == row
