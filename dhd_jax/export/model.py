"""The whole exported graph: fit the image to a canvas, run the network for that canvas, and suppress."""

import json
from dataclasses import replace
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import onnx

from dhd_jax.data.canvas import GREY, fit
from dhd_jax.errors import InputError
from dhd_jax.export.layers import intercept
from dhd_jax.export.translate import Translator, Untranslatable
from dhd_jax.files import replacing
from dhd_jax.inference.decode import MAX_DETECTIONS, NMS_THRESHOLD, candidates
from dhd_jax.inference.stored import Trained
from dhd_jax.models.parameters import apply

PRODUCER = "dhd_jax"
_MAX_BYTES = 2**31 - 1  # Protocol Buffers' limit.

# What `Detector.prepare`, `nms` and `Detector._results` do, in ONNX's own text syntax. Sizes are (height, width).
_GRAPH = """
<ir_version: 9, opset_import: ["": 19]>
detector (uint8[height, width, 3] image) => (float[found, 4] boxes, float[found] scores, int64[found] labels) {
    size = Shape <end = 2> (image)
    h, w = Split <num_outputs = 2> (size)
    portrait = Greater (h, w)
    bounds = Where (portrait, portrait_bounds, landscape_bounds)
    canvas = Where (portrait, portrait_canvas, landscape_canvas)
    exact_size = Cast <to = 11> (size)
    ratios = Div (bounds, exact_size)
    ratio = ReduceMin (ratios)
    exact = Mul (exact_size, ratio)
    rounded = Round (exact)
    whole = Cast <to = 7> (rounded)
    scaled = Max (whole, one)
    batch = Unsqueeze (image, zero)
    resized = Resize <mode = "linear", antialias = 1, exclude_outside = 1, axes = [1, 2]> (batch, , , scaled)

    slack = Sub (canvas, scaled)
    pads = Concat <axis = 0> (zero, zero, slack)
    floats = Cast <to = 1> (resized)
    centred = Sub (floats, grey)
    padded = Pad (centred, pads, , sides)
    pixels = Add (padded, grey)
    scaled_floats = Cast <to = 1> (scaled)
    extent = Gather (scaled_floats, width_first)

    all_boxes, all_scores, all_labels = If (portrait)

    belongs = Equal (all_labels, class_column)
    class_scores = Where (belongs, all_scores, nothing)
    box_batch = Unsqueeze (all_boxes, zero)
    kept = NonMaxSuppression (box_batch, class_scores, limit, overlap, min_score)
    indices = Gather <axis = 1> (kept, box_column)
    kept_scores = Gather (all_scores, indices)
    count = Shape (kept_scores)
    few = Min (count, limit)
    scores, order = TopK (kept_scores, few)
    best = Gather (indices, order)
    narrow_labels = Gather (all_labels, best)
    labels = Cast <to = 7> (narrow_labels)
    canvas_boxes = Gather (all_boxes, best)
    size_floats = Cast <to = 1> (size)
    limits = Gather (size_floats, corners)
    extents = Gather (scaled_floats, corners)
    shares = Div (canvas_boxes, extents)
    boxes = Mul (shares, limits)
}
"""


def to_onnx(trained: Trained, min_score: float) -> onnx.ModelProto:
    config = replace(trained.model.config, precision="float32", remat=False)
    network, translate = trained.model.clone(config=config), Translator()

    def forward(pixels: jax.Array, extent: jax.Array) -> tuple[jax.Array, ...]:
        with nn.intercept_methods(intercept):
            outputs = apply(network, trained.params, pixels)
        return candidates(jax.tree.map(lambda x: x[0], outputs), extent)[:3]

    model = onnx.parser.parse_model(_GRAPH)
    choice = next(step for step in model.graph.node if step.op_type == "If")
    constants = {
        "zero": [0], "one": [1], "sides": [1, 2], "width_first": [1, 0], "corners": [1, 0, 1, 0], "box_column": 2,
        "grey": np.array(GREY, np.float32), "nothing": np.float32(0), "limit": [MAX_DETECTIONS],
        "overlap": np.float32(NMS_THRESHOLD), "min_score": np.float32(min_score),
        "class_column": np.arange(network.classes, dtype=np.int32).reshape(1, -1, 1),
    }  # fmt: skip
    for name, branch, order in ("landscape", "else_branch", 1), ("portrait", "then_branch", -1):
        canvas = fit((1, 1), config, name == "portrait").canvas[::-1]
        constants |= {
            f"{name}_canvas": canvas,
            f"{name}_bounds": np.array([config.short_side, config.long_side], float)[::order],
        }
        inputs = {
            "pixels": jax.ShapeDtypeStruct((1, *canvas, 3), "float32"),
            "extent": jax.ShapeDtypeStruct((2,), "float32"),
        }
        try:
            nodes, outputs = translate(forward, inputs)
        except Untranslatable as error:
            raise InputError(
                f"the {config.method} method cannot be exported: ONNX has no rule here for {error}"
            ) from error
        graph = onnx.helper.make_graph(nodes, name, [], list(map(onnx.helper.make_empty_tensor_value_info, outputs)))
        choice.attribute.append(onnx.helper.make_attribute(branch, graph))

    used = {name for branch in choice.attribute for step in branch.g.node for name in step.input}
    model.graph.initializer.extend(tensor for name, tensor in translate.constants.items() if name in used)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items())
    model.producer_name = PRODUCER
    classes = json.dumps([category._asdict() for category in trained.classes])
    onnx.helper.set_model_props(model, {"classes": classes, "min_score": repr(min_score)})
    return model


def write_onnx(trained: Trained, min_score: float, path: Path) -> None:
    """Anything at `path` that is not an earlier export is left alone."""
    if path.exists() and path.stat().st_size and not _is_export(path):
        raise InputError(f"{path}: exists and was not exported by dhd, so it is left alone; choose another --out")
    if sum(value.nbytes for value in trained.params.values()) > 0.95 * _MAX_BYTES:
        raise InputError(f"{path}: this network is larger than the 2 GiB that one ONNX file can hold")
    with replacing(path) as partial:
        partial.write_bytes(to_onnx(trained, min_score).SerializeToString())


def _is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return PRODUCER.encode() in file.read(16)  # The producer's name is a model's second field.
