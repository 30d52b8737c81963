import json
import re
import subprocess
import sys
import zipfile

import pytest
import typer

from assistant import diagnose
from assistant.replies import render
from integrations.cli.app import app
from tests.core.graphs import EXAMPLE, EXAMPLE_LOG, ROOT, medic

CONTRACT = {
    "schema_version",
    "status",
    "target",
    "findings",
    "repairs",
    "verification",
    "artifacts",
    "questions",
}


def test_the_readme_shows_what_its_command_prints(tmp_path):
    readme = (ROOT / "README.md").read_text()
    command = re.search(r"^scripts/onnx-medic (diagnose .*) --out fixed$", readme, re.M)[1]
    run = medic(*command.split(), "--out", tmp_path)
    assert run.returncode == 0, run.stderr
    shown = re.search(r"```text\n(.*?)```", readme, re.S)[1]

    def steady(text):
        return re.sub(r"\d\.\de-\d+", "N", text.replace(str(tmp_path), "fixed"))

    for part in steady(shown).split("...\n"):
        assert part.strip() in steady(run.stdout)


def test_json_is_alone_on_stdout_and_progress_goes_to_stderr(tmp_path):
    run = medic("diagnose", "-", EXAMPLE, "--out", tmp_path, "--json", input=EXAMPLE_LOG.read_text())
    report = json.loads(run.stdout)
    assert set(report) >= CONTRACT
    assert (run.returncode, report["status"], report["schema_version"]) == (0, "repaired", 1)
    assert "Trying it on OpenCV 4.6.0" in run.stderr


def test_a_log_alone_is_explained_without_importing_onnx():
    code = "import sys, atexit; atexit.register(lambda: print({'onnx', 'numpy'} & set(sys.modules)));"
    command = [
        sys.executable,
        "-c",
        code + "from integrations.cli import main; main()",
        "diagnose",
        EXAMPLE_LOG,
    ]
    run = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert run.returncode == 0
    assert "To fix it by hand" in run.stdout
    assert run.stdout.endswith("set()\n")


def test_what_is_not_known_exits_with_1():
    run = medic("diagnose", "--json", input="npm ERR! code ELIFECYCLE")
    assert (run.returncode, json.loads(run.stdout)["status"], json.loads(run.stdout)["findings"]) == (
        1,
        "unknown",
        [],
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no such.onnx"], "cannot be read"),
        ([EXAMPLE_LOG, "models/my new ones for the other camera/model.onnx"], "cannot be read"),
        (["examples"], "is a folder"),
        ([EXAMPLE, "--target", "caffe"], "no target 'caffe'"),
        ([EXAMPLE, "--target", "opencv@--index-url=x"], "not a version"),
        ([EXAMPLE, "--shape", "big"], "not a shape"),
        ([EXAMPLE, "--target", "opencv@4.6", "--out", EXAMPLE_LOG], "cannot be the output folder"),
        (["--no-such-flag"], "--no-such-flag"),
        ([], "Nothing came on standard input"),
    ],
)
def test_bad_input_or_usage_exits_with_2_and_one_line(arguments, cause):
    run = medic("diagnose", *arguments)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert cause in run.stderr


def test_names_from_a_log_stay_text_in_the_terminal_and_in_markdown():
    report = diagnose(EXAMPLE_LOG)
    report.findings[0].node = "\x1b]0;title\x07<b>@all</b>"
    report.findings[0].evidence = "```\n# heading"
    assert "\x1b" not in render(report, "text")
    assert "<b>" not in render(report, "markdown")
    assert "````\n```\n# heading\n````" in render(report, "markdown")


def test_a_short_reply_does_not_announce_a_list_that_it_leaves_out():
    report = diagnose(
        text="OnnxImportException: Only tensors of rank 4 or less are supported, but got rank 5"
    )
    assert report.findings[0].explanation.split("\n\n")[0].endswith(".")


def test_every_command_and_flag_is_in_the_docs():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for name, command in typer.main.get_command(app).commands.items():
        assert f"onnx-medic {name}" in manual
        for flag in (
            flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")
        ):
            assert flag in manual


def test_the_wheel_holds_every_file_that_the_packages_read(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "-o", tmp_path, ROOT], check=True
    )
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    sources = [
        path
        for name in ("assistant", "diagnoses", "integrations", "kb")
        for path in (ROOT / name).rglob("*.*")
    ]
    assert {str(path.relative_to(ROOT)) for path in sources if path.parent.name != "__pycache__"} <= packed
