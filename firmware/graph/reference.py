"""What each node means, in numpy. It is the oracle of every lowering."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.firmware.graph.nodes import (
    Array,
    Concat,
    Constant,
    DType,
    Function,
    Input,
    Map,
    Matmul,
    Node,
    Reduce,
    Reduction,
    View,
    ancestry,
)

HALVES: dict[DType, Any] = {DType.F16: np.float16, DType.BF16: ml_dtypes.bfloat16}
HASH_MULTIPLIERS = 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35


def _hash(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """MurmurHash3's finaliser, on a mix of the operands' bits as f32."""
    a, b = (each.astype(np.float32).view(np.uint32) for each in (left, right))
    first, second, third = map(np.uint32, HASH_MULTIPLIERS)
    mixed = a ^ b * first
    mixed = (mixed ^ mixed >> 16) * second
    mixed = (mixed ^ mixed >> 13) * third
    top: NDArray[Any] = mixed >> 8
    return top


FUNCTIONS: dict[Function, Callable[..., ArrayLike]] = {
    Function.CAST: np.positive,
    Function.NEG: np.negative,
    Function.ABS: np.abs,
    Function.FLOOR: np.floor,
    Function.EXP: np.exp,
    Function.LOG: np.log,
    Function.TANH: np.tanh,
    Function.SIGMOID: lambda x: 1 / (1 + np.exp(-x)),
    Function.ERF: np.vectorize(math.erf, otypes=[float]),
    Function.SQRT: np.sqrt,
    Function.RSQRT: lambda x: 1 / np.sqrt(x),
    Function.SIN: np.sin,
    Function.COS: np.cos,
    Function.RELU: lambda x: np.maximum(x, 0),
    Function.ADD: np.add,
    Function.SUB: np.subtract,
    Function.MUL: np.multiply,
    Function.DIV: np.divide,
    Function.MAXIMUM: np.maximum,
    Function.LESS: np.less,
    Function.EQUAL: np.equal,
    Function.HASH: _hash,
    Function.WHERE: np.where,
}
REDUCTIONS: dict[Reduction, np.ufunc] = {Reduction.SUM: np.add, Reduction.MAX: np.fmax}


def rounded(values: ArrayLike, dtype: DType) -> Array:
    with np.errstate(over="ignore"):
        array = np.asarray(values, np.float32)
        return array.astype(HALVES[dtype]).astype(np.float32) if dtype.is_half else array


def evaluate(nodes: Iterable[Node], known: Mapping[Node, Array]) -> list[Array]:
    """The values of those nodes. `known` must have those of their inputs."""
    wanted, values = list(nodes), dict[Node, Array]()
    for node in ancestry(wanted, known):
        if node in known:
            values[node] = known[node]
        else:
            with np.errstate(all="ignore"):
                value = _value(node, [values[each] for each in node.operands])
            values[node] = rounded(value, node.dtype)
    return [values[each] for each in wanted]


def _value(node: Node, operands: list[Array]) -> ArrayLike:
    match node:
        case Constant():
            return node.value
        case Map():
            return FUNCTIONS[node.function](*(each.astype(float) for each in operands))
        case View():
            flat = np.ravel(operands[0])
            strides = [each * flat.itemsize for each in node.strides]
            return np.ndarray(node.shape, flat.dtype, flat, node.offset * flat.itemsize, strides)
        case Concat():
            return np.concatenate(operands, node.axis)
        case Reduce():
            reduce = REDUCTIONS[node.reduction].reduce
            return np.asarray(reduce(operands[0].astype(float), node.axes, keepdims=True))
        case Matmul():
            return np.asarray(operands[0].astype(float) @ operands[1].astype(float))
    assert isinstance(node, Input)
    raise KeyError(f"the input {node.name} has no value")
