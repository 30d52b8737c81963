"""Settles the input sizes at which a model is run, and knows which of them were guessed."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import onnx_ir as ir

from diagnoses.errors import BadInput
from diagnoses.graphs.values import Shape, dims, name_of

Source = Literal["declared", "asked", "sample", "words", "metadata", "guessed"]
_IMAGE_SIDES = (224, 256, 320, 416, 512, 640, 384, 128, 64, 48, 32, 28)
_BATCHES = (2, 3, 4, 5, 8, 10, 16, 32, 64)
_LENGTHS = (16, 64, 128, 256, 512, 1024, 16000, 3, 1)
_SIZE_KEYS = re.compile(r"imgsz|(img|image|input)[-_ ]?(size|shape|resolution)", re.I)


@dataclass(frozen=True)
class Sizes:
    shapes: dict[str, Shape]
    sources: dict[str, Source] = field(default_factory=dict)

    def named(self, *sources: Source) -> dict[str, Shape]:
        return {name: shape for name, shape in self.shapes.items() if self.sources[name] in sources}


def crossed(shape: Sequence[int | str | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"


def declared(value: ir.Value) -> str:
    if value.shape is None:
        return "of any shape"
    return f"[{', '.join(str(getattr(size, 'value', size) or '?') for size in value.shape)}]"


def asked_shapes(inputs: Sequence[ir.Value], given: Sequence[tuple[str | None, Shape]]) -> dict[str, Shape]:
    """Pairs each `--shape` with its input."""
    by_name = {name_of(value): value for value in inputs}
    given = list(_for_this_model(given, by_name))
    listing = ", ".join(f"{name!r} {declared(value)}" for name, value in by_name.items())
    unnamed = [name for name in by_name if name not in dict(given)]
    count = sum(name is None for name, _ in given)
    if count < len(unnamed):
        unnamed = [name for name in unnamed if _is_open(by_name[name])] or unnamed
    if count and count != len(unnamed):
        raise BadInput(f"Say which input each --shape is for, as NAME=1x3x224x224. The model has {listing}.")
    shapes = {}
    for name, shape in given:
        name = name or unnamed.pop(0)
        if name not in by_name:
            raise BadInput(f"The model has no input {name!r}. It has {listing}.")
        rank = len(dims(by_name[name]) or shape)
        full = shape if len(shape) == rank else _completed(by_name[name], shape, strict=False)
        if full is None:
            raise BadInput(
                f"The shape {crossed(shape)} does not fit the input {name!r}, "
                f"which is {declared(by_name[name])}."
            )
        shapes[name] = full
    return shapes


def _for_this_model(
    given: Sequence[tuple[str | None, Shape]], names: Collection[str]
) -> Iterator[tuple[str | None, Shape]]:
    """`NAME?` is for a model that has such an input."""
    for name, shape in given:
        if not name or name in names or not name.endswith("?"):
            yield name, shape
        elif name[:-1] in names:
            yield name[:-1], shape


def candidates(
    model: ir.Model, asked: Mapping[str, Shape], sample: Mapping[str, Shape], hints: Sequence[Shape]
) -> Iterator[Sizes]:
    """The sizes to try, best founded first."""
    inputs = list(model.graph.inputs)
    fixed: dict[str, Shape] = {**sample, **asked}
    sources: dict[str, Source] = {name: "asked" if name in asked else "sample" for name in fixed}
    stated: list[tuple[Shape, Source]] = [(hint, "words") for hint in hints]
    stated += [(hint, "metadata") for hint in _metadata_sizes(model)]
    open_inputs = [value for value in inputs if name_of(value) not in fixed and _is_open(value)]
    for hint, source in stated:
        found = {name_of(value): shape for value in open_inputs if (shape := _completed(value, hint))}
        if found:
            yield _filled(inputs, fixed | found, sources | dict.fromkeys(found, source), 0)
    for attempt in range(len(_IMAGE_SIDES)):
        sizes = _filled(inputs, fixed, sources, attempt)
        yield sizes
        if not sizes.named("guessed"):
            break
    # An export can declare a dynamic batch and still have its example's batch baked in.
    for batch in _BATCHES if not sizes.named("guessed") else ():
        if (larger := _filled(inputs, fixed, sources, 0, batch)).shapes != sizes.shapes:
            yield larger


def other_sizes(inputs: Sequence[ir.Value], sizes: Sizes) -> Iterator[Iterator[dict[str, Shape]]]:
    """For the batch axis, and then for all the other dynamic axes: sizes that differ there."""

    def changed(batch: bool, factor: float, step: int) -> dict[str, Shape]:
        shapes = dict(sizes.shapes)
        for value in inputs:
            if sizes.sources[name := name_of(value)] == "asked" or value.shape is None:
                continue
            shape = list(shapes[name])
            for axis, known in enumerate(dims(value) or ()):
                if known is None and batch == _is_batch(value, axis, inputs):
                    # An image's last axis moves further, so that it is no longer square.
                    shape[axis] = int(shape[axis] * factor) + step * (3 if axis == 3 else 1)
            shapes[name] = tuple(shape)
        return shapes

    # Odd sizes come first: they are where padding and rounding rules differ.
    for batch, moves in ((True, [(1, 1)]), (False, [(1, 1), (1, 32), (1, 64), (2, 0), (0.5, 0)])):
        options = [changed(batch, *move) for move in moves]
        if options[0] != sizes.shapes:
            yield iter(options)


def batch_only(inputs: Sequence[ir.Value], sizes: Sizes) -> dict[str, list[int | None]]:
    """The shapes with the batch settled and the other dynamic axes left open."""
    return {
        name_of(value): [
            size if known or _is_batch(value, axis, inputs) else None
            for axis, (size, known) in enumerate(
                zip(sizes.shapes[name_of(value)], dims(value) or (), strict=True)
            )
        ]
        for value in inputs
        if value.shape is not None
    }


def question(inputs: Sequence[ir.Value], sizes: Sizes, only_size: bool, hints: Sequence[Shape] = ()) -> str:
    guessed = [value for value in inputs if name_of(value) in sizes.named("guessed")]
    # With those that were given already: a command needs them all, and a size in words fits any input.
    wanted = [value for value in inputs if name_of(value) in sizes.named("guessed", "asked", "words")]
    flags = " ".join(
        f"--shape {name_of(value) + '=' if len(inputs) > 1 else ''}{crossed(sizes.shapes[name_of(value)])}"
        for value in wanted
    )
    what = "height and width" if all(len(sizes.shapes[name_of(value)]) == 4 for value in guessed) else "size"
    listing = " and ".join(f"{name_of(value)!r} {declared(value)}" for value in guessed)
    example = "Of the usual sizes it ran only at this one" if only_size else "For example"
    if len(wanted) > len(guessed):
        example = f"Give all the sizes together. {example}"
    unused = (
        f" It can't be the {crossed(hints[0])} in your text." if hints and not sizes.named("words") else ""
    )
    return (
        f"What {what} do you feed the input {listing}?{unused} It has to be fixed for this toolchain. "
        f"{example}: {flags}"
    )


def with_its_own_channels(value: ir.Value, shape: Shape) -> Shape | None:
    """An image's shape, mended, if the number of channels is all that the input does not take."""
    pairs = list(zip(dims(value) or (), shape, strict=False))
    wrong = [axis for axis, (known, size) in enumerate(pairs) if known not in (None, size)]
    if len(pairs) != 4 or wrong not in ([1], [3]) or max(pairs[wrong[0]][0] or 0, shape[wrong[0]]) > 4:
        return None
    return tuple(known or size for known, size in pairs)


def _is_open(value: ir.Value) -> bool:
    return None in (dims(value) or [None]) and dims(value) != []


def _is_batch(value: ir.Value, axis: int, inputs: Sequence[ir.Value]) -> bool:
    assert value.shape is not None
    name = getattr(value.shape[axis], "value", None)
    if name and "batch" in name.lower():
        return True
    if axis == 0 and len(value.shape) > 1:
        # In a sequence-first model another axis is called the batch.
        return not any("batch" in str(size).lower() for size in value.shape[1:])
    leading = (other.shape[0] for other in inputs if other.shape is not None and len(other.shape) > 1)
    return bool(name) and len(value.shape) < 4 and name in [str(size) for size in leading]


def _completed(value: ir.Value, hint: Shape, strict: bool = True) -> Shape | None:
    """The input's shape, given all of it, all but the batch, or a height and width."""
    sizes = dims(value)
    if sizes is None:
        return hint if len(hint) > 2 else None
    if len(hint) == len(sizes) - 1:
        hint = (sizes[0] or 1, *hint)
    elif len(hint) == 2 and len(sizes) == 4:
        last = sizes[3] is not None and sizes[3] <= 4 and (sizes[1] or 5) > 4
        hint = (sizes[0] or 1, *hint, sizes[3] or 3) if last else (sizes[0] or 1, sizes[1] or 3, *hint)
    if len(hint) != len(sizes):
        return None
    return (
        hint
        if not strict or all(known in (None, size) for known, size in zip(sizes, hint, strict=True))
        else None
    )


def _metadata_sizes(model: ir.Model) -> Iterator[Shape]:
    for key, text in model.metadata_props.items():
        if _SIZE_KEYS.fullmatch(key) and (
            numbers := tuple(map(int, re.findall(r"[1-9]\d{0,3}", text[:100])))
        ):
            yield numbers * 2 if len(numbers) == 1 else numbers


def _filled(
    inputs: Sequence[ir.Value],
    fixed: Mapping[str, Shape],
    sources: Mapping[str, Source],
    attempt: int,
    batch: int = 1,
) -> Sizes:
    shapes, origins = dict(fixed), dict(sources)
    # Axes that share a name share a size.
    symbols = {
        str(symbol): size
        for value in inputs
        for symbol, size in zip(value.shape or (), fixed.get(name_of(value), ()), strict=False)
        if getattr(symbol, "value", None)
    }
    for value in inputs:
        name = name_of(value)
        if name in shapes:
            continue
        origins[name] = "declared"
        if value.shape is None:
            side = _IMAGE_SIDES[attempt]
            shapes[name], origins[name] = (1, 3, side, side), "guessed"
            continue
        shape = []
        for axis, size in enumerate(value.shape):
            if not isinstance(size, int):
                size = symbols.get(str(size)) or (batch if _is_batch(value, axis, inputs) else 0)
            if not size:
                origins[name] = "guessed"
                size = _guess(len(value.shape), axis, dims(value) or [], attempt)
            shape.append(size)
        shapes[name] = tuple(shape)
    return Sizes(shapes, origins)


def _guess(rank: int, axis: int, sizes: Sequence[int | None], attempt: int) -> int:
    if rank != 4:
        return _LENGTHS[attempt % len(_LENGTHS)]
    channels_last = sizes[3] is not None and sizes[3] <= 4
    return 3 if axis == 1 and not channels_last else _IMAGE_SIDES[attempt]
