"""Turns what the log says, and what the toolchain did, into findings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import kb
from assistant.aim import repaired_by
from assistant.knowledge import knowledge_base
from assistant.report import Finding

if TYPE_CHECKING:
    from diagnoses.messages import Fault, Outcome

MOST_FINDINGS = 12
_EVIDENCE_CHARS = 1500

_SYMPTOMS = {
    "fails": ("rejected", "{tool} rejects {what}", "{tool} stops with the error shown."),
    "wrong": (
        "wrong-result",
        "{tool} computes {what} wrongly",
        "{tool} reports no error, but its numbers differ from those of the reference.",
    ),
    "crashes": ("crash", "{tool} crashes on {what}", "The process dies without an error message."),
    "hangs": ("hang", "{tool} does not finish on {what}", "It was stopped at the time limit."),
    "slow": (
        "slow-compile",
        "{tool} takes very long to compile {what}",
        "Judged by the model's shapes: the compile was not run to its end.",
    ),
    "unknown": ("not-known", "{what} is not known to work in {tool}", "Nothing shows that it is right."),
}
_UNCHECKABLE = (
    "not-checkable",
    "{stand_in} cannot run {what}, so it can't be checked for {tool}",
    "With no device at hand, the numbers are checked on {stand_in}, and it is that which fails here. "
    "The device may well accept it, but nothing would show that its results are right.",
)


def from_match(match: kb.Match) -> Finding:
    return Finding.model_validate(fields_of(match))


def fields_of(match: kb.Match) -> dict[str, object]:
    return {
        "id": match.id,
        "toolchain": match.toolchain,
        "title": match.title,
        "explanation": _with_a_whole_lead(match.explanation),
        "confidence": match.confidence,
        "op": match.op,
        "node": match.node,
        "evidence": match.evidence,
        "remedy": match.remedy,
        "knock_on": match.knock_on,
        "sources": match.sources,
    }


def _with_a_whole_lead(explanation: str) -> str:
    """Short replies show only the first paragraph, so it must not end by announcing a list."""
    lead, gap, rest = explanation.partition("\n\n")
    ends = list(re.finditer(r"\.\s+(?=[A-Z])", lead)) if lead.endswith(":") else []
    if not ends:
        return explanation
    return f"{lead[: ends[-1].start() + 1]}\n\n{lead[ends[-1].end() :]}{gap}{rest}"


def from_answer(answer: kb.Answer) -> Finding:
    return Finding(
        id=answer.id,
        toolchain=answer.toolchain or "onnx",
        title=answer.title,
        explanation=answer.body,
        confidence="matched",
        sources=list(answer.sources),
    )


def merged(
    matches: Sequence[kb.Match], outcome: Outcome, toolchain: str, tool: str, ran: bool
) -> list[Finding]:
    """The log's findings first, confirmed where the same thing happened here; then what else was seen.

    `ran` is false for a target that is judged by rules: nothing was reproduced there.
    """
    findings = [from_match(match) for match in matches if match.confidence == "matched"]
    from_log = len(findings)
    first = outcome.first_failure
    covered = first and any(fault.error == first.error or not first.op for fault in outcome.faults)
    for fault in [first, *outcome.faults] if first else outcome.faults:
        known = _matched(fault)
        same = [
            finding
            for position, finding in enumerate(findings)
            if finding.id in [match.id for match in known] and (position < from_log or finding.op == fault.op)
        ]
        if same:
            same[0].confidence = "reproduced" if ran else same[0].confidence
        elif fault is first and known and _is_traced_to_another_op(known[0], outcome.faults):
            continue
        elif known or fault is not first or not covered:
            finding = from_match(known[0]) if known else _from_fault(fault, toolchain, tool)
            finding.confidence = "reproduced" if ran and fault.symptom != "slow" else "matched"
            lead, gap, rest = finding.explanation.partition("\n\n")
            finding.explanation = lead + _extent_and_cure(fault, bool(known)) + gap + rest
            finding.op, finding.node = fault.op or finding.op, fault.node or finding.node
            if not any((other.id, other.op) == (finding.id, finding.op) for other in findings):
                findings.append(finding)
    # The first is given as the cause, which a complaint about another file or toolchain is not.
    elsewhere = [finding for finding in findings[:from_log] if is_from_another_toolchain(finding, toolchain)]
    findings.sort(key=lambda finding: finding in elsewhere or is_about_another_model(finding, outcome))
    return findings[:MOST_FINDINGS] or [from_match(match) for match in matches]


def _matched(fault: Fault) -> list[kb.Match]:
    return [match for match in knowledge_base().match(fault.error) if match.confidence == "matched"]


def _is_traced_to_another_op(match: kb.Match, faults: Sequence[Fault]) -> bool:
    """The toolchain blames the Abs that it made of a Softsign. That is one fault, and at the Softsign."""
    return any(
        (same.id, same.op) == (match.id, match.op)
        for fault in faults
        if fault.op not in (None, match.op)
        for same in _matched(fault)[:1]
    )


def is_from_another_toolchain(finding: Finding, toolchain: str) -> bool:
    logged = repaired_by(finding.toolchain)
    is_on_the_way = (logged, toolchain) == ("openvino", "myriad")
    return finding.confidence != "reproduced" and logged != toolchain and not is_on_the_way


def is_about_another_model(finding: Finding, outcome: Outcome) -> bool:
    op = (finding.op or "").rpartition(".")[2]
    is_absent = bool(op and outcome.ops) and op not in outcome.ops
    is_unconfirmed = is_absent and finding.confidence == "matched"
    return is_unconfirmed and kb.is_named_as_in_onnx(op, finding.toolchain, finding.evidence)


def _from_fault(fault: Fault, toolchain: str, tool: str) -> Finding:
    slug, title, explanation = _UNCHECKABLE if fault.stand_in else _SYMPTOMS[fault.symptom]
    # The op is the user's text, and a title is not quoted where it is shown.
    what = fault.op if fault.op and fault.op.isidentifier() else "the model"
    return Finding(
        id=f"{toolchain}/{slug}",
        toolchain=toolchain,
        title=title.format(tool=tool, what=what, stand_in=fault.stand_in),
        explanation=explanation.format(tool=tool, stand_in=fault.stand_in),
        confidence="reproduced",
        evidence=kb.mask(fault.error.strip()[-_EVIDENCE_CHARS:]),
    )


def _extent_and_cure(fault: Fault, is_known: bool) -> str:
    extent = f" The model has {fault.count} such places." if fault.count > 1 else ""
    if fault.stand_in and is_known:
        extent += (
            f" It was {fault.stand_in} that failed here, which checks the numbers in the device's place."
        )
    return extent + (f" Cured by this change: {fault.cure}" if fault.cure else "")
