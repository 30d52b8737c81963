"""Turns every place where an entry matched into the few failures that really happened."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from kb.entry import Entry
from kb.phrases import Found
from kb.scan import Log, nearby
from kb.toolchain import related, toolchain

CONTEXT = 3000
_NODE_BEFORE, _NODE_AFTER = 1500, 700
_MOST_HITS = 300
_HOLDS_A_GRAPH = ("Loop", "If", "Scan")
# Each choice starts with a fixed letter, which lets the search skip the others.
_NEW_ERROR = re.compile(rb"Traceback|OpenCV\(\d|cv2\.error:|E(?<=[a-z]E)(?:rror|xception):|terminate called")
# PyTorch names a node Slice_34 or /backbone/Slice_2.
_NAMED_FOR_ITS_OP = re.compile(r"([A-Z][A-Za-z]+)_\d+|/(?:.*/)?([A-Z][A-Za-z]+)(?:_\d+)?")


@dataclass(eq=False, slots=True)
class Hit:
    entry: Entry
    start: int
    end: int
    weight: int
    values: dict[str, str]
    captured: dict[str, str]
    """What the message itself gives, without the mention of a node near it."""
    located: Found | None = None
    consequences: list["Hit"] = field(default_factory=list)

    @property
    def op(self) -> str | None:
        return self.values.get("op")

    @property
    def node(self) -> str | None:
        return self.values.get("node")


def distance(one: Hit | Found, other: Hit | Found) -> int:
    """Characters between the two; negative when they overlap."""
    after, before = one.start - other.end, other.start - one.end
    return after if after > before else before


def confirm(entry: Entry, found: Found, weight: int, log: Log) -> Hit | None:
    """Apply an entry's conditions to one occurrence of its phrase, and find the node that it is about."""
    own = _captured(entry, found, log) if entry.unless or entry.requires else found.values
    if own is None:
        return None
    if entry.ops and "op" in own and "ops" not in own and not _is_for(entry, own["op"]):
        return None
    located = locate(entry.toolchain, found, log)
    values = _completed(entry, located.values | own if located else own.copy())
    # TensorRT may notice a layer's fault only while it parses a later node, whose operator is another.
    if "being_parsed" in values and "op" not in own and (op := _op_in_name(values.get("node", ""))):
        values["op"] = op
    if entry.ops and not _is_for(entry, values.get("op", "")):
        return None
    return Hit(entry, found.start, found.end, weight, values, own, located)


def _captured(entry: Entry, found: Found, log: Log) -> dict[str, str] | None:
    """The values of the message and of what the entry requires near it; None if its conditions fail."""
    stretch = log.stretch(found.start - CONTEXT, found.end + CONTEXT)
    for veto in stretch.find_all(entry.unless):
        if _is_about(veto, found, entry):
            return None
    if not entry.requires:
        return found.values
    context = stretch.find_all(entry.requires)
    if not context:
        return None
    values: dict[str, str] = {}
    for source in sorted([it for it in context if it.values], key=partial(distance, found), reverse=True):
        values |= source.values
    return values | found.values


def _is_about(veto: Found, found: Found, entry: Entry) -> bool:
    return all(found.values.get(name) == it for name, it in veto.values.items() if name in entry.captures)


def _is_for(entry: Entry, op: str) -> bool:
    return op.rpartition("::")[2].lower() in map(str.lower, entry.ops)


def _completed(entry: Entry, values: dict[str, str]) -> dict[str, str]:
    """Add the operator to `values`, where the log gives it only indirectly."""
    if "ops" in values:
        ops = list(dict.fromkeys(re.sub(r"-\d+$", "", op.strip()) for op in values["ops"].split(",")))
        values |= {"op": ops[0], "ops": ", ".join(ops)}
    if entry.op:
        values.setdefault("op", entry.op)
    if "op" not in values and "node" in values and (op := _op_in_name(values["node"])):
        values["op"] = op
    return values


def _op_in_name(node: str) -> str | None:
    named = _NAMED_FOR_ITS_OP.fullmatch(node)
    return (named[1] or named[2]) if named else None


def locate(name: str, found: Found, log: Log) -> Found | None:
    """Find the toolchain's own mention of the failing node: the nearest before the message, else after."""
    stretch = log.stretch(found.start - _NODE_BEFORE, found.end + _NODE_AFTER)
    phrases, rank = toolchain(name).locate, 0
    while mentions := stretch.find_nth(phrases, rank):
        if found.values:
            mentions = [mention for mention in mentions if _consistent(mention.values, found.values)]
        if len(mentions) == 1:
            return mentions[0]
        if mentions:
            return min(mentions, key=lambda it: (it.start >= found.end, distance(found, it), -it.start))
        rank += 1
    return None


def _consistent(mention: dict[str, str], message: dict[str, str]) -> bool:
    """Whether a mention can be about the message's node. A Loop with no name may only hold that node."""
    if "node" in message and "node" not in mention and mention.get("op") in _HOLDS_A_GRAPH:
        return False
    return mention | message == message | mention


def unexplained(names: Collection[str], hits: list[Hit], log: Log) -> Collection[str]:
    """The toolchains whose general messages could add a failure or a place to the hits in a short log."""
    if not names or not hits:
        return names
    best = min(hits, key=_precedence)
    if best.entry.role in ("fallback", "warning") or (
        best.located and _is_borrowed(best.located, best, hits, log)
    ):
        return names
    known = best.values.items()
    return [
        name
        for name in names
        if not related(name, best.entry.toolchain)
        or not all(mention.values.items() <= known for mention in _locatable(name, log))
    ]


def _locatable(name: str, log: Log) -> list[Found]:
    """The mentions that `locate` could give to a message that names nothing itself."""
    whole, phrases = log.stretch(0, len(log.data)), toolchain(name).locate
    return whole.find_nth(phrases, 0) if len(log.data) <= _NODE_AFTER else whole.find_all(phrases)


def resolve(hits: list[Hit], log: Log) -> list[Hit]:
    """Return one hit for each failure, root cause first, with its repeats and knock-on errors inside."""
    if len(hits) < 2:
        return hits
    kept: list[Hit] = []
    repeats: list[tuple[Hit, Hit]] = []
    for hit in _without_borrowed_nodes(sorted(hits, key=_precedence)[:_MOST_HITS], log):
        if better := _better_reading(hit, kept, repeats):
            if better.entry is hit.entry:
                repeats.append((hit, better))
                _complete_details(better, hit)
            _complete_place(better, hit)
        else:
            kept.append(hit)
    if len(kept) < 2:
        return kept
    roots: list[Hit] = []
    kept.sort(key=lambda hit: hit.start)
    for hit in kept:
        root = next((root for root in roots if root.entry is hit.entry), None) or _cause_of(hit, roots, log)
        (root.consequences if root else roots).append(hit)
    return sorted(roots, key=lambda hit: (hit.entry.role == "warning", _wraps_another(hit, roots)))


def _complete_details(better: Hit, repeat: Hit) -> None:
    """Two phrases of an entry may each capture another part of one message."""
    if distance(better, repeat) < 0:
        for key in repeat.values.keys() - {"op", "ops", "node"}:
            better.values.setdefault(key, repeat.values[key])


def _complete_place(better: Hit, hit: Hit) -> None:
    """Take a missing operator or node from another reading, unless that one is about another node."""
    known, offered = better.values, hit.values
    if ("op" in known and "node" in known) or not related(better.entry.toolchain, hit.entry.toolchain):
        return
    if "node" in known:
        same_node = hit.node == better.node if "node" in offered else hit.op not in _HOLDS_A_GRAPH
    else:
        # Toolchains have several names for one operator, so only a Loop or If is surely another node.
        same_node = better.op in (None, hit.op) or hit.op not in _HOLDS_A_GRAPH
    if same_node:
        for key in ("op", "node"):
            if key in offered:
                known.setdefault(key, offered[key])


def _better_reading(hit: Hit, kept: list[Hit], repeats: list[tuple[Hit, Hit]]) -> Hit | None:
    for other in kept:
        if _same_error(other, hit):
            return other
    # A repeat that was merged into its first printing still hides the weaker readings of its own words.
    for repeat, into in repeats:
        if _same_error(repeat, hit):
            return into
    return None


def _wraps_another(hit: Hit, roots: list[Hit]) -> bool:
    """Whether a general message goes with a specific one: a failed Loop near it, or any with no node."""
    return (
        hit.entry.role == "fallback"
        and not toolchain(hit.entry.toolchain).keeps_going
        and any(
            root.entry.role == "cause"
            and related(root.entry.toolchain, hit.entry.toolchain)
            and (distance(root, hit) < CONTEXT or not hit.node)
            for root in roots
        )
    )


def _without_borrowed_nodes(hits: list[Hit], log: Log) -> list[Hit]:
    """A mention of a node belongs to the nearest message, and not to a new error beyond that one."""
    kept = []
    for hit in hits:
        if hit.located and _is_borrowed(hit.located, hit, hits, log):
            own = _completed(hit.entry, hit.captured.copy())
            if hit.entry.ops and "op" not in own:
                continue
            hit = replace(hit, values=own, located=None)
        kept.append(hit)
    return kept


def _is_borrowed(mention: Found, hit: Hit, hits: list[Hit], log: Log) -> bool:
    owner, nearest = hit, None
    if distance(hit, mention) > 0:
        for other in hits:
            if other.entry.role != "fallback" and (other.located is mention or other.located == mention):
                apart = distance(mention, other)
                if nearest is None or apart < nearest:
                    owner, nearest = other, apart
    if owner is hit:
        return False
    return bool(_NEW_ERROR.search(log.data, min(owner.end, hit.end), max(owner.start, hit.start)))


def _precedence(hit: Hit) -> tuple[tuple[bool, int, int], int, int]:
    return hit.entry.rank, -hit.weight, hit.start


def _same_error(better: Hit, hit: Hit) -> bool:
    apart = distance(better, hit)
    if better.entry is hit.entry:
        return apart < 0 or (apart < CONTEXT and _agree(better.values, hit.values))
    if apart < 0 or not related(better.entry.toolchain, hit.entry.toolchain):
        return apart < 0
    if apart > CONTEXT or (better.entry.role == "warning") != (hit.entry.role == "warning"):
        return False
    one, other = better.values.get("node"), hit.values.get("node")
    if hit.entry.role == "fallback":
        return not (one and other) or one == other
    # A node that both merely stand near may belong to only one of them.
    return one is not None and one == other and apart < _NODE_AFTER


def _agree(one: dict[str, str], other: dict[str, str]) -> bool:
    op, node = one.get("op"), one.get("node")
    return op in (None, other.get("op", op)) and node in (None, other.get("node", node))


def _cause_of(hit: Hit, roots: list[Hit], log: Log) -> Hit | None:
    if hit.entry.role not in ("symptom", "fallback"):
        return None
    keeps_going = toolchain(hit.entry.toolchain).keeps_going
    for root in reversed(roots):
        last = (root.consequences or [root])[-1]
        if (
            related(root.entry.toolchain, hit.entry.toolchain)
            and root.entry.role != "warning"
            and distance(last, hit) < CONTEXT
            and (nearby(keeps_going, log, last.end, hit.end) if keeps_going else hit.entry.role == "symptom")
        ):
            return root
    return None
