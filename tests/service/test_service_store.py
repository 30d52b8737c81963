"""The Service as an integration uses it, with the test standing in for a worker's end of the queue."""

import sqlite3
import time
from pathlib import Path

import pytest
from sqlite_utils import Migrations

from assistant import BadInput
from assistant.report import Report, Verification
from assistant.service import Request, Service, ServiceSettings, core
from assistant.service.dispatcher import Dispatcher
from assistant.service.files import safe_name
from assistant.service.follow_up import extended
from assistant.service.queue import Queue, RunNotice
from assistant.service.records import Outcome, StoredFile
from assistant.sizes import sizes_in
from tests.service import samples
from tests.service.samples import KNOWN_ID, KNOWN_LOG, UNKNOWN_LOG

DAY = 86400
PROVEN = Outcome(report=Report(status="works", verification=Verification(level="executed")))


def with_model(service, owner="chat:1", seed=0, **facts):
    name, content = samples.sound(seed)
    return Request(files=[service.files.store(name, [content], owner=owner)], **facts)


def drain(service):
    events = []
    while pending := service.outbox.pending("chat:"):
        events += pending
        for event in pending:
            service.outbox.done(event)
    return [(event.kind, event.data) for event in events]


def stored(service):
    return list((service.settings.data_dir / "files").iterdir())


def test_news_of_a_case_reaches_its_conversation_once_and_survives_a_restart(service):
    request = with_model(service)
    case = service.submit(request, origin="chat:1", key="message-1")
    assert service.submit(request, origin="chat:1", key="message-1").id == case.id
    dispatcher, queue = Dispatcher(service), Queue(service.settings)
    dispatcher.tick()
    order = queue.take("models")
    for step in ("Loading", "Proving"):
        queue.post_run(order.run, RunNotice(step=step))
        dispatcher.tick()
    assert drain(service) == [("progress", {"step": "Proving"})]

    queue.post_run(order.run, RunNotice(outcome=PROVEN))
    restarted = Service(service.settings)
    for _ in range(2):
        Dispatcher(restarted).tick()
    assert drain(restarted) == [("done", {})]
    assert restarted.case(case.id).report.status == "works"
    assert queue.take("models") is None


def test_a_delayed_event_holds_back_its_own_conversation_only(service):
    for origin, kind in (("chat:1", "a"), ("chat:1", "b"), ("chat:2", "c"), ("other:1", "d")):
        service.outbox.put(origin, kind)
    first, other = service.outbox.pending("chat:")
    service.outbox.retry(first, 60)
    assert service.outbox.pending("chat:") == [other]


def test_a_worker_given_up_for_dead_cannot_speak_for_the_next(service):
    service.settings.lease_seconds = 0.01
    case = service.submit(with_model(service))
    dispatcher, queue = Dispatcher(service), Queue(service.settings)
    dispatcher.tick()
    silent = queue.take("models")
    dispatcher.tick()
    time.sleep(0.02)
    dispatcher.tick()
    queue.post_run(silent.run, RunNotice(outcome=Outcome(error="late", fault="server")))
    dispatcher.tick()
    assert service.case(case.id).state == "queued"
    assert queue.take("models").run != silent.run


def test_a_screenshot_does_not_queue_behind_models(service):
    service.submit(with_model(service))
    picture = service.files.store("image.png", [b"\x89PNG\r\n\x1a\n"], owner="chat:1")
    service.submit(Request(files=[picture]))
    Dispatcher(service).tick()
    assert Queue(service.settings).take("screenshots").request.files == [picture]


def test_only_a_proven_result_of_this_version_and_these_options_is_given_again(service, monkeypatch):
    def answered(outcome, **facts):
        service.submit(with_model(service, **facts))
        [job] = service.cases.jobs()
        service.finish(job, outcome)

    answered(Outcome(report=Report(status="unrepaired")))
    answered(PROVEN)
    assert service.submit(with_model(service)).state == "done"
    answered(PROVEN, shapes=["1x8"])
    answered(PROVEN, options={"shaves": "4"})
    answered(PROVEN, text="OpenCV 4.5")
    monkeypatch.setattr(core, "product_version", lambda: "99")
    answered(PROVEN)


def test_everything_expires_but_a_job_that_is_still_owed(service):
    done = service.submit(with_model(service, seed=1), origin="chat:1")
    service.finish(service.cases.jobs()[0], PROVEN)
    waiting = service.submit(with_model(service, seed=2))
    service.submit(Request(text=UNKNOWN_LOG))
    token = service.links.upload("chat:1").rpartition("/")[2]
    service.expire(time.time() + 6 * DAY)
    assert service.case(done.id) and service.links.origin_of(token) == "chat:1"

    service.expire(time.time() + 8 * DAY)
    assert not (service.case(done.id) or service.links.origin_of(token) or service.outbox.pending())
    assert [path.name for path in stored(service)] == [waiting.request.files[0].sha256]
    with pytest.raises(BadInput, match=r"sound\.onnx has expired"):
        service.submit(done.request)
    assert service.gaps.most_frequent("unrecognised", 9)
    service.expire(time.time() + 91 * DAY)
    assert not service.gaps.most_frequent("unrecognised", 9)


def test_a_link_is_dead_from_its_time_on_even_before_the_sweep(service):
    service.settings.retention_hours = 1e-9
    assert service.case(service.submit(Request(text=KNOWN_LOG)).id) is None


def test_a_file_that_a_crash_left_behind_is_removed(service):
    held = with_model(service).files[0]
    (service.settings.data_dir / "files" / ("0" * 64)).write_bytes(b"stray")
    service.files.collect_strays(time.time())
    assert len(stored(service)) == 2
    service.files.collect_strays(time.time() + 2 * DAY)
    assert [path.name for path in stored(service)] == [held.sha256]


def test_deleting_one_answer_of_a_thread_deletes_the_thread(service):
    first = service.submit(Request(text=UNKNOWN_LOG), origin="chat:1")
    second = service.submit(with_model(service), origin="chat:1")
    other = service.submit(Request(text=KNOWN_LOG), origin="other:1")
    assert service.delete(first.id)
    assert service.case(second.id) is None and service.case(other.id)
    assert not (stored(service) or service.cases.jobs() or service.gaps.most_frequent("unrecognised", 9))
    assert drain(service) == [("deleted", {})] * 2


def test_links(service):
    case = service.submit(Request(text=KNOWN_LOG))
    file = StoredFile(name="a b#.onnx", sha256="0" * 64, size=0, kind="onnx")
    assert (
        service.links.download(case, file) == f"https://medic.example.com/cases/{case.id}/files/a%20b%23.onnx"
    )
    assert service.links.entry(KNOWN_ID) == f"https://medic.example.com/kb/{KNOWN_ID}"
    assert service.links.entry("opencv/unrecognised") is None
    assert service.links.upload("chat:1") == service.links.upload("chat:1") != service.links.upload("chat:2")
    service.settings.public_url = None
    assert (service.links.case(case), service.links.upload("chat:1")) == (None, None)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\models\\net (1).onnx", "net (1).onnx"),
        ("onnx::MatMul_12", "onnx::MatMul_12"),
        ("a\x00b\n\u202e.onnx", "ab.onnx"),
        ("..", "upload"),
        ("é" * 300 + ".onnx", "é" * 117 + ".onnx"),
    ],
)
def test_a_file_keeps_as_much_of_its_name_as_is_safe(given, kept):
    assert safe_name(given) == kept


@pytest.mark.parametrize(
    ("answer", "size"),
    [
        ("640", (640, 640)),
        ("416 x 320", (416, 320)),
        ("1, 3, 64, 64", (1, 3, 64, 64)),
        ("it's 32x32", (32, 32)),
    ],
)
def test_a_bare_size_below_a_log_is_read_as_the_input_s(answer, size):
    assert sizes_in(extended(Request(text=KNOWN_LOG), Request(text=answer)).text)[0] == size


@pytest.mark.parametrize(
    ("answer", "meaning"),
    [
        ("--target opencv@4.8", Request(target="opencv@4.8")),
        ("oak", Request(target="oak")),
        ("ids=1x128; mask=1x128", Request(shapes=["ids=1x128", "mask=1x128"])),
        ("imgsz=640x640", Request(text="imgsz=640x640")),
        ("thanks", Request(text="thanks")),
    ],
)
def test_a_short_answer_is_taken_as_the_fact_that_it_states(answer, meaning):
    assert extended(Request(), Request(text=answer), "What shapes have 'ids' and 'mask'?") == meaning


def test_a_follow_up_replaces_the_model_and_keeps_the_log(service):
    log = service.files.store("error.log", [KNOWN_LOG.encode()], owner="chat:1")
    earlier = Request(files=[log, *with_model(service).files], target="opencv", shapes=["1x8"])
    addition = with_model(service, seed=1, text="--shape a=1x4 b=2,4")
    expected = Request(files=[log, *addition.files], target="opencv", shapes=["a=1x4", "b=2,4"])
    assert extended(earlier, addition) == expected


def test_a_store_of_version_1_still_opens(tmp_path):
    """store_v1.sql is frozen: every later version must read it."""
    with sqlite3.connect(tmp_path / "medic.db") as old:
        old.executescript(Path(__file__).with_name("store_v1.sql").read_text())
    service = Service(ServiceSettings(data_dir=tmp_path))
    assert service.case("answered").report.findings[0].id == KNOWN_ID
    assert service.cases.request_of(service.cases.jobs()[0]).files[0].name == "net.onnx"
    assert [(event.kind, event.case_id) for event in service.outbox.pending()] == [("done", "answered")]
    assert service.gaps.most_frequent("unhelpful", 9)[0].comments == ["It still fails."]
    assert service.links.origin_of("link") == "chat:1"
    assert service.submit(Request(text=KNOWN_LOG)).state == "done"


def test_a_store_from_a_later_version_is_left_alone(service):
    later = Migrations("service")
    later(name="from the future")(lambda db: None)
    later.apply(service.store.db)
    with pytest.raises(BadInput, match="newer onnx-medic"):
        Service(service.settings)


def test_files_deleted_while_storage_is_down_go_when_it_is_back_even_after_a_restart(service):
    deleted, sent_again = (with_model(service, seed=seed).files[0] for seed in (1, 2))
    service.files.reachable = False
    service.files.drop("chat:1")
    assert len(stored(service)) == 2
    assert not service.files.exists(deleted)

    restarted = Service(service.settings)
    with_model(restarted, owner="chat:2", seed=2)
    restarted.files.probe()
    assert [path.name for path in stored(restarted)] == [sent_again.sha256]
