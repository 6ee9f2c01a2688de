"""Turns a traced JAX function into ONNX nodes, so that a network is described once, in its Linen modules."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import numpy as np
import onnx
from jax.extend.core import ClosedJaxpr, Literal, Primitive

Value = str | np.ndarray
"""The name of a node's output, or a constant."""

_PLAIN = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "max": "Max", "min": "Min", "neg": "Neg", "exp": "Exp",
    "sqrt": "Sqrt", "logistic": "Sigmoid", "gt": "Greater", "and": "And", "stop_gradient": "Identity",
    "copy": "Identity",
}  # fmt: skip
_node = Primitive("onnx")
_node.def_abstract_eval(lambda first, *_, shape, **__: jax.core.ShapedArray(shape, first.dtype))


def node(operator: str, *inputs: Any, shape: Sequence[int], **attributes: Any) -> jax.Array:
    """Stands for one ONNX operator while tracing. Its output has `shape`, and the first input's type."""
    return _node.bind(*inputs, operator=operator, shape=tuple(shape), attributes=tuple(attributes.items()))


class Untranslatable(Exception):
    """Names a JAX primitive that has no rule here."""


class Translator:
    """Equal constants are stored once, however many functions use them."""

    def __init__(self) -> None:
        self.constants: dict[str, onnx.TensorProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._numbers = itertools.count()

    def __call__(
        self, function: Callable, inputs: dict[str, jax.ShapeDtypeStruct]
    ) -> tuple[list[onnx.NodeProto], list[str]]:
        """The nodes that compute `function` of the named inputs, and the names of its outputs."""
        self._nodes = []
        outputs = self._inline(jax.make_jaxpr(function)(*inputs.values()), list(inputs))
        names = [self._emit("Identity", output) for output in outputs]
        needed, nodes = set(names), []
        for candidate in reversed(self._nodes):
            if needed.intersection(candidate.output):
                needed.update(candidate.input)
                nodes.append(candidate)
        return nodes[::-1], names

    def _inline(self, closed: ClosedJaxpr, inputs: list[Value]) -> list[Value]:
        jaxpr = closed.jaxpr
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*map(np.asarray, closed.consts), *inputs], strict=True))

        def read(atom: Any) -> Value:
            return np.asarray(atom.val, cast(Any, atom.aval).dtype) if isinstance(atom, Literal) else values[atom]

        for equation in jaxpr.eqns:
            values |= zip(equation.outvars, self._equation(equation, list(map(read, equation.invars))), strict=True)
        return list(map(read, jaxpr.outvars))

    def _equation(self, equation: Any, inputs: list[Value]) -> Sequence[Value]:
        name, params = equation.primitive.name, equation.params
        if name in ("jit", "custom_jvp_call", "custom_vjp_call"):
            return self._inline(params["jaxpr" if name == "jit" else "call_jaxpr"], inputs)
        if name != "onnx" and not any(isinstance(value, str) for value in inputs):
            return [np.asarray(result) for result in jax.tree.leaves(equation.primitive.bind(*inputs, **params))]
        if name == "top_k":
            best = self._emit("TopK", inputs[0], [params["k"]], outputs=2)
            return best, self._emit("Cast", f"{best}_1", to=onnx.TensorProto.INT32)
        return [self._rule(equation, *inputs)]

    def _rule(self, equation: Any, x: Value, *rest: Value) -> str:
        emit, params, out = self._emit, equation.params, equation.outvars[0].aval
        rank = equation.invars[0].aval.ndim
        match equation.primitive.name:
            case name if name in _PLAIN:
                return emit(_PLAIN[name], x, *rest)
            case "onnx":
                return emit(params["operator"], x, *rest, **dict(params["attributes"]))
            case "erfc":
                return emit("Sub", np.float32(1), emit("Erf", x))
            case "select_n":
                return emit("Where", x, *rest[::-1])
            case "convert_element_type":
                return emit("Cast", x, to=onnx.helper.np_dtype_to_tensor_dtype(out.dtype))
            case "reshape" | "squeeze":
                return emit("Reshape", x, out.shape)
            case "transpose":
                return emit("Transpose", x, perm=params["permutation"])
            case "tile":
                return emit("Tile", x, params["reps"])
            case "broadcast_in_dim":
                sizes = dict(zip(params["broadcast_dimensions"], equation.invars[0].aval.shape, strict=True))
                return emit("Expand", emit("Reshape", x, [sizes.get(axis, 1) for axis in range(out.ndim)]), out.shape)
            case "concatenate":
                return emit("Concat", x, *rest, axis=params["dimension"])
            case "slice":
                bounds = params["start_indices"], params["limit_indices"]
                return emit("Slice", x, *bounds, range(rank), params["strides"] or [1] * rank)
            case "gather" if params["dimension_numbers"].start_index_map == (0,) and params["slice_sizes"][0] == 1:
                return emit("Gather", x, emit("Squeeze", rest[0], [-1]))
            case "reduce_sum" | "reduce_max" as name:
                return emit(name.title().replace("_", ""), x, params["axes"], keepdims=0)
            case "reduce_window_max" | "reduce_window_sum" as name:
                return self._pool(x, name.endswith("max"), params)
            case "dot_general" if params["dimension_numbers"] == (
                ((rank - 1,), (rank - 2,)),
                (tuple(range(rank - 2)),) * 2,
            ):
                return emit("MatMul", x, *rest)
        raise Untranslatable(equation.primitive.name)

    def _pool(self, x: Value, greatest: bool, params: dict[str, Any]) -> str:
        """Over the middle axes of NHWC."""
        window, (before, after) = params["window_dimensions"][1:3], zip(*params["padding"][1:3], strict=True)
        geometry = {"kernel_shape": window, "strides": params["window_strides"][1:3], "pads": before + after}
        x = self._emit("Transpose", x, perm=(0, 3, 1, 2))
        if greatest:
            y = self._emit("MaxPool", x, **geometry)
        else:
            y = self._emit(
                "Mul", self._emit("AveragePool", x, count_include_pad=1, **geometry), np.float32(np.prod(window))
            )
        return self._emit("Transpose", y, perm=(0, 2, 3, 1))

    def _emit(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Returns the first output's name. The others add _1, _2 and so on to it."""
        name = f"{operator}_{next(self._numbers)}"
        results = [name, *(f"{name}_{number}" for number in range(1, outputs))]
        self._nodes.append(onnx.helper.make_node(operator, list(map(self._name, inputs)), results, **attributes))
        return name

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.int64)
        name = (
            "constant_" + hashlib.sha256(repr((array.shape, array.dtype)).encode() + array.tobytes()).hexdigest()[:16]
        )
        if name not in self.constants:
            self.constants[name] = onnx.numpy_helper.from_array(array, name)
        return name
