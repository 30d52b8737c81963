"""Blobs, decoder configs and DepthAI scripts that a user sends. They are read as text and data, never run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import kb
from assistant.intake import Intake
from assistant.report import Report, Target
from diagnoses.targets.release import version_numbers

_SIGNS = ("nn_config", "setPreviewSize", "DetectionNetwork", "setBlobPath", "setAnchorMasks")
_LAST_WITH_MYRIAD = (2022, 3)


def _is_about_a_camera(intake: Intake) -> bool:
    return bool(intake.blobs or intake.camera_files)


def _is_a_camera_script(text: str) -> bool:
    return any(map(text.__contains__, _SIGNS))


def implied_target(
    intake: Intake, options: Mapping[str, str] | None, matches: Sequence[kb.Match]
) -> str | None:
    """A camera's files or a blob's options mean an OAK, unless the log is another toolchain's."""
    fits = not matches or matches[0].toolchain in ("openvino", "myriad", "depthai")
    return "myriad" if fits and (options or _is_about_a_camera(intake)) else None


def add_review(report: Report, intake: Intake) -> Report:
    target = report.target
    if (
        target
        and target.name == "openvino"
        and () < version_numbers(target.version or "")[:2] <= _LAST_WITH_MYRIAD
    ):
        report.notes.append(
            "If this is for an OAK camera, send the model with --target oak: you get the blob and a script."
        )
    said = [*intake.texts, *intake.packed_texts]
    texts = [*intake.camera_files, *filter(_is_a_camera_script, said)]
    if not texts and not intake.blobs:
        return report
    from assistant.oak.checks import review

    delivered = {file.kind: Path(file.path) for file in report.artifacts}
    found, notes = review(texts, intake.blobs, delivered, "\n".join(said))
    titles = [f"{finding.title}." for finding in found]
    if report.status in ("unknown", "explained") and found:
        report.status, report.summary = "explained", [*titles, "What to change is below."]
        # What the files show is more exact than the general answer with the same id.
        known = {finding.id: finding for finding in report.findings}
        for finding in found:
            finding.sources = known.pop(finding.id).sources if finding.id in known else []
        report.findings = [*found, *known.values()]
    elif found:
        report.summary += [f"In what you sent with it: {title}" for title in titles]
        report.findings += found
    elif report.status == "unknown" and _is_about_a_camera(intake):
        report.status = "explained"
        report.summary = [
            "Nothing wrong was found in these files. The notes say what was compared.",
            "If it still fails, send the error, the blob, its JSON and the script together.",
        ]
    if found or _is_about_a_camera(intake):
        report.target = report.target or Target(name="myriad")
        report.notes += notes
    return report
