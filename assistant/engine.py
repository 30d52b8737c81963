"""One way through: intake, match, then advice or a repair."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import kb
from assistant import findings, oak
from assistant.aim import Aim, take_aim
from assistant.intake import Intake, gather
from assistant.knowledge import knowledge_base
from assistant.report import Report
from assistant.sizes import parse_shape, since_the_size_answer
from diagnoses.errors import BadInput
from diagnoses.targets import parse_target

_NO_FOLDER = Path()


def diagnose(
    *inputs: str | Path,
    text: str = "",
    target: str | None = None,
    shapes: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
    out: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
) -> Report:
    """Explains a failure and, given the model, repairs it.

    `inputs` are files of any accepted kind, and `text` is a pasted log or the user's words. `target` is
    `NAME[@VERSION]`, and each of `shapes` is `[NAME=]1x3x224x224`. Files are written into `out`, by
    default `./out`. Raises BadInput, with one line for the user, for what cannot be used.
    """
    if target:
        parse_target(target)
    parsed_shapes = list(map(parse_shape, [shapes] if isinstance(shapes, str) else shapes))
    if not inputs:
        return explain(knowledge_base(), text, target, options)
    with tempfile.TemporaryDirectory(prefix="onnx-medic-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        intake = gather([Path(path) for path in inputs], text, folder)
        base = knowledge_base()
        logs = filter(base.match, intake.packed_texts) if intake.model else intake.packed_texts
        said = "\n\n".join([*intake.texts, *logs])
        matches, aim = _read(base, said, intake, target, options)
        if intake.model:
            # Imported here, so that a log alone does not pay for it.
            from assistant.treatment import Case, treat

            case = Case(
                intake, said, matches, parsed_shapes, dict(options or {}), since_the_size_answer(text)
            )
            report = treat(case, aim, folder, Path(out or "out"), progress or (lambda _: None))
        elif intake.text_named_as_model and (len(intake.texts) > 1 or not matches):
            raise BadInput(
                f"{intake.text_named_as_model.name} is text, not an ONNX model: probably an error message "
                "that was saved in its place. Look inside it, then download or export the model again."
            )
        else:
            report = _advise(base, said, matches, aim)
        report.notes.extend(intake.notes)
        return oak.add_review(report, intake)


def explain(
    base: kb.KnowledgeBase, text: str, target: str | None, options: Mapping[str, str] | None
) -> Report:
    """`diagnose` for words alone, with facts that are checked already. It needs no disk."""
    intake = gather((), text, _NO_FOLDER)
    return oak.add_review(_advise(base, text, *_read(base, text, intake, target, options)), intake)


def _read(
    base: kb.KnowledgeBase, said: str, intake: Intake, target: str | None, options: Mapping[str, str] | None
) -> tuple[list[kb.Match], Aim | None]:
    cleaned = kb.clean(said)
    matches = base.match_cleaned(cleaned)
    return matches, take_aim(target or oak.implied_target(intake, options, matches), said, matches, cleaned)


def _advise(base: kb.KnowledgeBase, said: str, matches: Sequence[kb.Match], aim: Aim | None) -> Report:
    found = list(map(findings.fields_of, matches))
    specific = bool(matches) and matches[0].confidence == "matched"
    answer = None if specific else base.answer(said)
    if answer:
        summary = [answer.title.rstrip(".") + ("" if answer.title.endswith("?") else ".")]
        found.insert(0, findings.from_answer(answer).model_dump())
    elif specific:
        summary = [f"{matches[0].title.rstrip('.')}.", _next_step(matches[0], aim)]
    elif matches:
        summary = [f"{matches[0].title.rstrip('.')}.", "The telling line and what to send next are below."]
    else:
        return Report(
            status="unknown",
            summary=[
                "This is not an error or a question that onnx-medic knows.",
                "Send the whole error output, the toolchain and its version, and the .onnx model if you can.",
            ],
        )
    note = aim.note(aim.version) if aim and aim.source == "entry" and aim.version else None
    # One call, with even the empty verification in it, is quicker than making each part by itself.
    return Report.model_validate(
        {
            "status": "explained",
            "summary": summary,
            "target": {"name": aim.target.name, "version": aim.version} if aim else None,
            "findings": found,
            "verification": {},
            "notes": [note] if note else [],
        }
    )


def _next_step(match: kb.Match, aim: Aim | None) -> str:
    by_hand = "The steps to fix it by hand are below."
    if match.repairable == "no" or not aim:
        return by_hand
    promise = "it will be repaired and checked" if match.repairable == "yes" else "a repair will be tried"
    return f"{by_hand} Or send the .onnx model with this log, and {promise}."
