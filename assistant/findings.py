"""Turns what the log says, and what the toolchain did, into findings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import kb
from assistant.knowledge import knowledge_base
from assistant.report import Finding

if TYPE_CHECKING:
    from diagnoses.messages import Fault, Outcome

MOST_FINDINGS = 12
_EVIDENCE_CHARS = 1500

_SYMPTOMS = {
    "fails": ("rejected", "{tool} rejects {what}", "{tool} stops with the error below."),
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


def from_match(match: kb.Match) -> Finding:
    return Finding(
        id=match.id,
        toolchain=match.toolchain,
        title=match.title,
        explanation=_with_a_whole_lead(match.explanation),
        confidence=match.confidence,
        op=match.op,
        node=match.node,
        evidence=match.evidence,
        remedy=match.remedy,
        knock_on=list(match.knock_on),
        sources=list(match.sources),
    )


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
        known = [match for match in knowledge_base().match(fault.error) if match.confidence == "matched"]
        same = [
            finding
            for position, finding in enumerate(findings)
            if finding.id in [match.id for match in known] and (position < from_log or finding.op == fault.op)
        ]
        if same:
            same[0].confidence = "reproduced" if ran else same[0].confidence
        elif known or fault is not first or not covered:
            finding = from_match(known[0]) if known else _from_fault(fault, toolchain, tool)
            finding.confidence = "reproduced" if ran and fault.symptom != "slow" else "matched"
            lead, gap, rest = finding.explanation.partition("\n\n")
            finding.explanation = lead + _extent_and_cure(fault) + gap + rest
            finding.op, finding.node = fault.op or finding.op, fault.node or finding.node
            if not any((other.id, other.op) == (finding.id, finding.op) for other in findings):
                findings.append(finding)
    # A complaint about an op that this model lacks came from some other file.
    findings.sort(key=lambda finding: is_about_another_model(finding, outcome))
    return findings[:MOST_FINDINGS] or [from_match(match) for match in matches]


def is_about_another_model(finding: Finding, outcome: Outcome) -> bool:
    op = (finding.op or "").rpartition(".")[2]
    is_absent = bool(op and outcome.ops) and op not in outcome.ops
    return is_absent and finding.confidence == "matched" and _is_spelled_as_in_the_model(op, finding)


def _is_spelled_as_in_the_model(op: str, finding: Finding) -> bool:
    """Only while OpenCV or ONNX Runtime reads the file. Later a Conv is a Convolution or a FusedConv."""
    if finding.toolchain == "onnxruntime":
        return "while running" not in finding.evidence and "Status Message" not in finding.evidence
    importing = (f"[{op}@", f"Node [{op}]", f"outputs: [{op}]", f"DNN/ONNX({op})", "Can't create layer")
    return finding.toolchain == "opencv" and any(words in finding.evidence for words in importing)


def _from_fault(fault: Fault, toolchain: str, tool: str) -> Finding:
    slug, title, explanation = _SYMPTOMS[fault.symptom]
    # The op is the user's text, and a title is not quoted where it is shown.
    what = fault.op if fault.op and fault.op.isidentifier() else "the model"
    return Finding(
        id=f"{toolchain}/{slug}",
        toolchain=toolchain,
        title=title.format(tool=tool, what=what),
        explanation=explanation.format(tool=tool),
        confidence="reproduced",
        evidence=kb.mask(fault.error.strip()[-_EVIDENCE_CHARS:]),
    )


def _extent_and_cure(fault: Fault) -> str:
    extent = f" The model has {fault.count} such places." if fault.count > 1 else ""
    return extent + (f" Cured by this change: {fault.cure}" if fault.cure else "")
