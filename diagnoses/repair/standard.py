"""Runs the original, to fix the sizes and the results that a repair is held to."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import onnx

from diagnoses.errors import BadInput
from diagnoses.graphs.evaluation import CannotRun
from diagnoses.graphs.loading import Original, invalid
from diagnoses.graphs.saving import save
from diagnoses.graphs.values import Shape, dims, name_of, schema_of
from diagnoses.messages import Request
from diagnoses.proof.expectation import Expectation
from diagnoses.proof.reference import Reference
from diagnoses.proof.samples import read_sample
from diagnoses.repair import sizes as sizing
from diagnoses.repair.resizing import follows_its_size
from diagnoses.rewrites.whole.shapes import fix_input_shapes


class Ask(Exception):
    """The work cannot go on without an answer to this question."""


class NoReference(Exception):
    """Nothing here can run the original, so nothing can be proven."""


@dataclass(frozen=True)
class Standard:
    original: Original
    """With its input sizes changed, if `--shape` asked for other ones than it declares."""
    reference: Reference
    sizes: sizing.Sizes
    expectation: Expectation
    other_sizes: list[Expectation]
    falsely_dynamic: bool
    """It declares a dynamic axis that it cannot in fact vary."""


def open_reference(original: Original, scratch: Path) -> Reference:
    try:
        return Reference(original, scratch)
    except CannotRun as error:
        model = original.model
        own = {function.name for function in model.functions.values()}
        for node in model.graph.all_nodes():
            opset = model.opset_imports.get(node.domain, 1)
            custom = node.domain and node.op_type not in own and node.op_type in str(error)
            if custom or (schema_of(node.op_type, opset) is None and node.op_type in ("ATen", "PythonOp")):
                raise NoReference(
                    f"It uses the custom operator {node.domain}::{node.op_type} (node {node.name!r}), "
                    "which ONNX "
                    "Runtime cannot run, so no repair could be proven. "
                    "Export that part with standard operators."
                ) from None
        if model.opset_imports.get("", 1) > onnx.defs.onnx_opset_version():
            raise NoReference(
                f"Its opset {model.opset_imports['']} is newer than any known here. Export with a lower one."
            ) from None
        raise invalid(original.path.name, _plain(error)) from None


def establish(original: Original, request: Request, scratch: Path, keep_dynamic: bool) -> Standard:
    inputs = list(original.model.graph.inputs)
    asked = sizing.asked_shapes(inputs, request.shapes)
    own = [read_sample(path, inputs) for path in request.samples]
    resized = _resized(original, asked, scratch)
    try:
        reference = open_reference(resized or original, scratch)
    except BadInput:
        if resized is None:
            raise
        open_reference(original, scratch)
        raise _baked_in(original, asked) from None
    sampled = {name: array.shape for name, array in own[0].items()} if own else {}
    failure = first_sizes = None
    for sizes in sizing.candidates(original.model, asked, sampled, request.size_hints):
        fitting = [feed for feed in own if all(feed[name].shape == sizes.shapes[name] for name in feed)]
        if own and not fitting:
            raise BadInput(
                f"{request.samples[0].name} does not have the shape that --shape gives. Use one of the two."
            )
        try:
            expectation = reference.expect(sizes.shapes, fitting, pixels=keep_dynamic)
            break
        except CannotRun as error:
            failure, first_sizes = failure or error, first_sizes or sizes
    else:
        raise _why_it_does_not_run(
            original, request, first_sizes or sizes, _plain(failure), resized is not None
        )
    if resized:
        if not follows_its_size(original.model, resized.model, asked, expectation.values[0]):
            raise _baked_in(original, asked)
        reference.name += ", with its input size changed"
    axes = list(sizing.other_sizes(inputs, sizes)) if keep_dynamic else []
    others = [found for options in axes if (found := _first_that_runs(reference, list(options)))]
    reference.rest()
    return Standard(resized or original, reference, sizes, expectation, others, len(others) < len(axes))


def _first_that_runs(reference: Reference, options: list[dict[str, Shape]]) -> Expectation | None:
    for shapes in options:
        try:
            return reference.expect(shapes, wanted=1)
        except CannotRun:
            continue
    return None


def _resized(original: Original, asked: dict[str, Shape], scratch: Path) -> Original | None:
    declared = {name_of(value): dims(value) or () for value in original.model.graph.inputs}
    if all(
        known in (None, size)
        for name in asked
        for known, size in zip(declared[name], asked[name], strict=False)
    ):
        return None
    model = original.model.clone()
    fix_input_shapes(model, asked)
    save(model, scratch / "resized.onnx")
    return dataclasses.replace(original, model=model, path=scratch / "resized.onnx", has_external_data=False)


def _baked_in(original: Original, asked: dict[str, Shape]) -> BadInput:
    for value in original.model.graph.inputs:
        if (shape := asked.get(name_of(value))) and (mended := sizing.with_its_own_channels(value, shape)):
            name = f"{name_of(value)}=" if len(original.model.graph.inputs) > 1 else ""
            return BadInput(
                f"The model cannot take {sizing.crossed(shape)}: its input {sizing.declared(value)} has "
                f"another number of channels. Try --shape {name}{sizing.crossed(mended)}."
            )
    declared = ", ".join(sizing.declared(value) for value in original.model.graph.inputs)
    wanted = ", ".join(map(sizing.crossed, asked.values()))
    return BadInput(
        f"The model cannot take {wanted}: the size {declared} is baked into its graph. "
        "Export it again at the size you want, or leave out --shape."
    )


def _why_it_does_not_run(
    original: Original, request: Request, sizes: sizing.Sizes, reason: str, resized: bool
) -> Exception:
    inputs = list(original.model.graph.inputs)
    shapes = ", ".join(map(sizing.crossed, sizes.shapes.values()))
    if resized:
        return _baked_in(original, sizes.named("asked"))
    if sizes.named("guessed"):
        return Ask(sizing.question(inputs, sizes, only_size=False, hints=request.size_hints))
    if request.samples:
        return BadInput(
            f"The model does not run on {request.samples[0].name} ({shapes}): {reason}. Send another sample."
        )
    if any(value.dtype and not value.dtype.is_floating_point() for value in inputs):
        return Ask(
            f"The model does not run on made-up inputs ({reason}). Can you send one real input, "
            "saved with np.savez?"
        )
    if sizes.named("asked"):
        return BadInput(
            f"Your original model does not run at {shapes} even in ONNX Runtime ({reason}). "
            "Give a size that it takes."
        )
    return invalid(original.path.name, f"it does not run at {shapes} even in ONNX Runtime ({reason})")


def _plain(error: Exception | None) -> str:
    """ONNX Runtime's message without its prefixes and C++ signatures."""
    text = " ".join(str(error).split()).rpartition(" failed:")[2].rpartition("[ONNXRuntimeError]")[2]
    where, marker, rest = text.partition("Status Message:")
    if marker:
        text = (
            where.rpartition("while running")[2] + rest.rpartition(") const ")[2].rpartition("&, bool) ")[2]
        )
    return text.strip(" :.")[-300:]
