"""The answer when there is a model: examine it, deliver the files, and say what happened."""

import shlex
from collections.abc import Callable
from pathlib import Path

import kb
from assistant import findings
from assistant.aim import Aim
from assistant.delivery import check_writable, deliver
from assistant.examination import Case, Examination, examine
from assistant.report import Finding, Repair, Report, Sketch, Target, Verification
from assistant.sizes import crossed
from assistant.upgrades import advise_upgrade
from diagnoses import messages
from diagnoses.errors import BadInput
from diagnoses.targets import all_targets
from diagnoses.targets.release import Release

__all__ = ["Case", "treat"]


def treat(case: Case, aim: Aim | None, scratch: Path, out: Path, progress: Callable[[str], None]) -> Report:
    if aim is None:
        examine(case, all_targets()["onnxruntime"].releases[-1], "load", scratch, progress)
        return _without_target(case)
    if unknown := sorted(set(case.options) - set(aim.target.options)):
        raise BadInput(f"The option {unknown[0]!r} does not apply to the {aim.target.name} target.")
    check_writable(out)
    release, exact = aim.target.release(aim.version)
    tool = f"{aim.target.title} {release.version}"
    exam = examine(case, release, "repair", scratch, progress)
    outcome = exam.outcome
    report = Report(
        status=outcome.status,
        target=Target(name=release.toolchain, version=release.version),
        findings=findings.merged(case.matches, outcome, release.toolchain, tool, aim.target.level != "rules"),
        repairs=[Repair(id=change.id, summary=change.summary) for change in outcome.changes],
        verification=_verification(outcome.proof, tool),
        artifacts=deliver(exam, release, case.model, case.intake.data_files, out),
        questions=[outcome.question] if outcome.question else [],
        notes=[kb.mask(note) for note in outcome.notes],
        attempts=[kb.mask(attempt) for attempt in outcome.attempts],
        before=_sketch(outcome.before),
        after=_sketch(outcome.after),
    )
    if not exact:
        report.notes.insert(
            0, f"{aim.target.title} {aim.version} cannot be had, so {release.version} was used."
        )
    elif note := aim.note(release.version):
        report.notes.insert(0, note)
    if stranger := next(
        (each for each in report.findings if findings.is_about_another_model(each, outcome)), None
    ):
        report.notes.append(
            f"This model has no {stranger.op} node, so your log is probably from another export."
        )
    logged = [findings.from_match(match) for match in case.matches]
    foreign = [each for each in logged if findings.is_from_another_toolchain(each, release.toolchain)]
    if logged and foreign == logged:
        report.notes.append(f"Your log is from another toolchain. This model was checked only for {tool}.")
    if outcome.status != "needs_input":
        report.command = _command(case, release, outcome, out)
    report.summary = _summary(report, exam, tool, had_log=foreign != logged, foreign=foreign)
    at_a_dead_end = (
        outcome.status in ("unrepaired", "split") and outcome.first_failure and not exam.unavailable
    )
    if (
        at_a_dead_end
        and release.packages
        and (advice := advise_upgrade(case, aim.target, release, scratch, progress))
    ):
        report.summary.append(advice)
    return report


def _without_target(case: Case) -> Report:
    found = [findings.from_match(match) for match in case.matches]
    names = ", ".join(all_targets())
    if found:
        cannot = f"Your model was not changed: repairs are proven for {names}, and this error is not theirs."
        return Report(status="explained", summary=[f"{found[0].title.rstrip('.')}.", cannot], findings=found)
    question = f"Which toolchain and version should it run on ({names})? For example: --target opencv@4.6.0"
    summary = [
        "The model can be read, but nothing says where it fails. Send the error, or name the toolchain."
    ]
    return Report(status="needs_input", summary=summary, questions=[question])


def _summary(
    report: Report, exam: Examination, tool: str, had_log: bool, foreign: list[Finding]
) -> list[str]:
    outcome = exam.outcome
    cause = [f"Cause: {first.title.rstrip('.')}." for first in report.findings[:1] if first not in foreign]
    best = next((file for kind in ("blob", "onnx") for file in report.artifacts if file.kind == kind), None)
    use = [f"Use {Path(best.path).name}."] if best else []
    if exam.unavailable:
        tidied = (
            ["A tidied copy is attached. It matches your model, but may or may not cure this."]
            if best
            else []
        )
        return [f"Not repaired: {tool} cannot be run here, because {exam.unavailable}.", *cause, *tidied]
    if outcome.status == "needs_input":
        return ["One fact is missing before this can be finished: see the question below.", *cause]
    if outcome.status == "unrepaired":
        return [
            f"Not repaired for {tool}.",
            *filter(None, [outcome.stopped and kb.mask(outcome.stopped)]),
            *cause,
        ]
    result = {
        "executed": f"runs on {tool} and gives the same outputs as the reference",
        "compiled": f"compiles for {tool} and matches the reference on the CPU; no camera ran it",
        "rules": f"passes our rules for {tool} and matches the reference; {tool} itself did not run it",
        "none": f"was not checked on {tool}",
    }[report.verification.level]
    if outcome.status == "works":
        other = (
            "The error in your log did not happen with this file: check that it is the same file and version."
        )
        fine = f"Nothing to repair: your model {result}."
        return [fine, *outcome.interface_changes, *([other] if had_log else []), *use]
    lead = "Split in two: the front part" if outcome.status == "split" else "Repaired: the model now"
    return [f"{lead} {result}.", *outcome.interface_changes, *cause, *use]


def _verification(proof: messages.Proof | None, tool: str) -> Verification:
    if proof is None:
        return Verification()
    ran = {
        "executed": f"The real {tool} ran the model",
        "compiled": (
            "The real Myriad compiler made the blob. No camera ran it: OpenVINO's CPU ran the same graph"
        ),
        "rules": f"{tool} cannot run here, so the model was checked against our rules for it, and run",
        "none": f"{tool} did not run it. ONNX Runtime ran the delivered model",
    }[proof.level]
    sizes = f" at {proof.sizes} sizes" if proof.sizes > 1 else ""
    inner = f" {proof.inner_tensors} inner tensors match too." if proof.inner_tensors > 1 else ""
    summary = (
        f"{ran} on {proof.samples} inputs{sizes}. Against your original model on {proof.reference}, "
        "the largest "
        f"error is {proof.max_error:.1e} of a channel's range (limit {proof.tolerance:.1e}).{inner}"
    )
    return Verification(
        level=proof.level,
        max_error=proof.max_error,
        tolerance=proof.tolerance,
        reference=proof.reference,
        summary=summary,
    )


def _command(case: Case, release: Release, outcome: messages.Outcome, out: Path) -> str:
    name = f"./{case.model.name}" if case.model.name.startswith("-") else case.model.name
    words = ["onnx-medic", "diagnose", name, "--target", f"{release.toolchain}@{release.version}"]
    has_several = len({*outcome.frozen_shapes, *(port.name for port in outcome.inputs)}) > 1
    for port, shape in outcome.frozen_shapes.items():
        words += ["--shape", (f"{port}=" if has_several else "") + crossed(shape)]
    for option, value in case.options.items():
        words.append(f"--{option}={value}")
    # An absolute folder is this machine's, and the command may be read on another.
    return shlex.join([*words, "--out", "fixed" if out.is_absolute() else str(out)])


def _sketch(sketch: messages.Sketch | None) -> Sketch | None:
    if sketch is None:
        return None
    nodes = [Sketch.Node(op=op, name=name, marked=marked) for op, name, marked in sketch.nodes]
    return Sketch(nodes=nodes, edges=sketch.edges)
