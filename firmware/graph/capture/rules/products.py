"""Matrix products."""

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.rules.registry import formulas
from waferlab.firmware.graph.terms import Term


def product(left: Term, right: Term) -> Term:
    if left.dtype is not right.dtype:
        raise InputError(f"its operands have two types, {left.dtype} and {right.dtype}")
    return left @ right


def _affine(bias: Term, left: Term, right: Term, beta: float = 1, alpha: float = 1) -> Term:
    scaled = product(left, right) * alpha
    return scaled + (bias if beta == 1 else bias * beta) if beta else scaled


formulas(
    mm=product,
    bmm=product,
    addmm=_affine,
    baddbmm=_affine,
    mv=lambda matrix, vector: product(matrix, vector.unsqueeze(1)),
    dot=lambda left, right: (left * right).sum(),
)
