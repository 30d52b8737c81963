"""Small models with the structure of real exports."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from diagnoses.graphs.evaluation import ort
from diagnoses.graphs.loading import load
from diagnoses.rewrites.whole.folding import fold_constants


class Graph:
    """Names are plain numbers, so nothing can be recognised by them."""

    def __init__(self, opset=12):
        self.opset, self.nodes, self.weights = opset, [], []
        self.random = np.random.default_rng(0)

    def const(self, array):
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.weights.append(numpy_helper.from_array(array, f"c{len(self.weights)}"))
        return self.weights[-1].name

    def op(self, kind, *inputs, name=None, **attributes):
        names = [each if isinstance(each, str) else self.const(each) for each in inputs]
        name = name or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], f"n{len(self.nodes)}", **attributes))
        return name

    def conv(self, x, before, after, stride=1, name=None):
        size = max(stride, 1)
        weights = self.random.standard_normal((after, before, size, size)) * 1.5 / size / before**0.5
        bias = self.random.standard_normal(after) * 0.3
        return self.op("Conv", x, weights, bias, strides=[stride] * 2, kernel_shape=[size] * 2, name=name)

    def part(self, x, axis, start, stop):
        return self.op("Slice", x, [start], [stop], [axis])

    def save(self, path, inputs, outputs, metadata=None, input_type=TensorProto.FLOAT):
        ports = [helper.make_tensor_value_info(name, input_type, shape) for name, shape in inputs.items()]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", ports, results, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8)
        model = onnx.shape_inference.infer_shapes(model)
        helper.set_model_props(model, metadata or {})
        onnx.save(model, path)
        return path


def classifier(path, stem=lambda g, x: x, shape=(1, 3, 32, 48), channels=3, **how):
    g = Graph()
    features = g.op("Relu", g.conv(stem(g, "image"), channels, 8, 4))
    g.op("Flatten", g.op("GlobalAveragePool", g.conv(features, 8, 5, 2)), name="logits")
    return g.save(path, {"image": shape}, ["logits"], **how)


def picker(path, early=False):
    """Features, then only those above a threshold: their number depends on the picture."""
    g = Graph()
    features = g.op("Relu", g.conv("image", 3, 2 if early else 16, 4))
    scores = g.op("Reshape", g.conv(features, 2 if early else 16, 1, 2), [-1])
    # A blank picture's scores all equal their mean. With no margin, rounding would pick all or none.
    threshold = g.op("Add", g.op("ReduceMean", scores, keepdims=0), 0.01)
    above = g.op("Relu", g.op("Sub", scores, threshold))
    chosen = g.op("Gather", scores, g.op("Reshape", g.op("NonZero", above), [-1]))
    if early:
        chosen = g.op("MatMul", g.op("Reshape", chosen, [-1, 1]), g.random.random((1, 4000)))
    g.op("Mul", chosen, g.op("ReduceMean", "image", keepdims=0), name="chosen")
    return g.save(path, {"image": [1, 3, 32, 48]}, ["chosen"])


ANCHORS = [[[5, 7], [9, 6], [11, 14]], [[17, 21], [30, 19], [26, 40]], [[45, 38], [52, 70], [88, 61.5]]]
ANCHORS.append([[90, 120], [140, 100], [170, 180]])


def _pyramid(g, size, strides, stem, attention):
    """Features for each stride. The coarsest is resized to a baked size and mixed into the one before."""
    features, x, before, step = [], stem(g, "image"), 3, 1
    for stride in strides:
        x = g.conv(x, before, 8, stride // step)
        x, before, step = g.op("Mul", x, g.op("Sigmoid", x)), 8, stride
        features.append(x)
    height, width = (side // strides[-1] for side in size)
    if attention:
        flat = g.op("Reshape", x, [1, 2, 4, height * width])
        weights = g.op("Softmax", g.op("MatMul", g.op("Transpose", flat, perm=[0, 1, 3, 2]), flat), axis=3)
        mixed = g.op("MatMul", flat, g.op("Transpose", weights, perm=[0, 1, 3, 2]))
        features[-1] = x = g.op("Reshape", mixed, [1, 8, height, width])
    none = np.zeros(0)
    up = g.op("Resize", x, none, none, [1, 8, 2 * height, 2 * width], mode="nearest", **_FLOORED)
    features[-2] = g.op("Add", features[-2], up)
    return features


_FLOORED = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


def _grid(height, width):
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(float)


def anchor_based(g, features, size, strides, classes, scatter=False, implicit=False, power=2.0, raw=False):
    parts, logits = [], []
    for x, stride, anchors in zip(features, strides, ANCHORS, strict=False):
        height, width, columns = size[0] // stride, size[1] // stride, 5 + classes
        x = g.conv(x, 8, 3 * columns)
        if implicit:
            x = g.op("Mul", g.random.uniform(0.8, 1.2, (1, 3 * columns, 1, 1)), x)
        x = g.op("Transpose", g.op("Reshape", x, [1, 3, columns, height, width]), perm=[0, 1, 3, 4, 2])
        logits.append(x)
        y = g.op("Sigmoid", x)
        centre = g.op("Add", g.op("Mul", g.part(y, 4, 0, 2), 2.0), _grid(height, width) - 0.5)
        sides = g.op("Pow", g.op("Mul", g.part(y, 4, 2, 4), 2.0), power)
        boxes = [
            g.op("Mul", centre, float(stride)),
            g.op("Mul", sides, np.reshape(anchors, (1, 3, 1, 1, 2)) * 1.0),
        ]
        if scatter:
            places = np.moveaxis(np.indices((1, 3, height, width, 4)), 0, -1)
            y = g.op("ScatterND", y, places, g.op("Concat", *boxes, axis=4))
        else:
            y = g.op("Concat", *boxes, g.part(y, 4, 4, columns), axis=4)
        parts.append(g.op("Reshape", y, [1, -1, columns]))
    return logits if raw is True else [g.op("Concat", *parts, axis=1), *(logits if raw else ())]


def anchor_free(
    g, features, size, strides, classes, bins=16, v6=False, offset=0.5, squash="Sigmoid", extra=0
):
    def flat(channels):
        parts = [g.op("Reshape", g.conv(x, 8, channels), [1, channels, -1]) for x in features]
        return g.op("Concat", *parts, axis=2)

    scores, sides = g.op(squash, flat(classes)), flat(4 * bins)
    if bins > 1:
        shares = g.op("Transpose", g.op("Reshape", sides, [1, 4, bins, -1]), perm=[0, 1, 3, 2])
        shares = g.op("Transpose", g.op("Softmax", shares, axis=3), perm=[0, 3, 1, 2])
        mean = g.op("Conv", shares, np.arange(bins, dtype=float).reshape(1, bins, 1, 1))
        sides = g.op("Reshape", mean, [1, 4, -1])
    grids = [_grid(size[0] // stride, size[1] // stride).reshape(-1, 2) for stride in strides]
    points = np.concatenate(grids).T[None] + offset
    steps = np.concatenate(
        [np.full(len(grid), float(step)) for grid, step in zip(grids, strides, strict=True)]
    )
    near, far = g.op("Sub", points, g.part(sides, 1, 0, 2)), g.op("Add", points, g.part(sides, 1, 2, 4))
    boxes = g.op("Concat", g.op("Div", g.op("Add", near, far), 2.0), g.op("Sub", far, near), axis=1)
    columns = [g.op("Mul", boxes, steps), *[np.ones((1, 1, len(steps)))] * v6, scores]
    whole = g.op("Concat", *columns, *([flat(extra)] if extra else []), axis=1)
    return [g.op("Transpose", whole, perm=[0, 2, 1]) if v6 else whole]


def append_nms(g, rows, classes, stretch=None):
    """For the output of an anchor-based head. Gives a row of corners and score for each detection."""
    scores = g.op("Mul", g.part(rows, 2, 5, 5 + classes), g.part(rows, 2, 4, 5))
    scores = g.op("Transpose", scores, perm=[0, 2, 1])
    to_corners = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
    corners = g.op("MatMul", g.part(rows, 2, 0, 4), to_corners)
    kept = g.op("NonMaxSuppression", corners, scores, [20], [0.45], [0.9])
    boxes = g.op("GatherND", corners, g.op("Gather", kept, [0, 2], axis=1))
    boxes = g.op("Mul", boxes, stretch) if stretch else boxes
    return [g.op("Concat", boxes, g.op("Unsqueeze", g.op("GatherND", scores, kept), axes=[1]), axis=1)]


def yolo(path, head=anchor_based, size=(64, 96), strides=(8, 16, 32), classes=2, **how):
    g, stem, after = Graph(), how.pop("stem", lambda g, x: x), how.pop("after", None)
    metadata = how.pop("metadata", None)
    features = _pyramid(g, size, strides, stem, how.pop("attention", False))
    outputs = head(g, features, size, strides, classes, **how)
    outputs = after(g, outputs[0], classes) if after else outputs
    return g.save(path, {"image": [1, 3, *size]}, outputs, metadata)


def run(path, feed):
    session = ort.InferenceSession(str(path))
    feed = {port.name: feed[port.name] for port in session.get_inputs()}
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feed), strict=True))


def folded(path):
    model = load(path, [], path.parent).model
    fold_constants(model)
    return model
