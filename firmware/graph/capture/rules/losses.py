"""The loss that picks each sample's label. PyTorch's decompositions give the others."""

from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.nodes import DType
from waferlab.firmware.graph.terms import Term

_NO_REDUCTION, _MEAN = 0, 1


def _labelled(x: Term, labels: Term, weight: Term | None, ignored: int) -> tuple[int, Term, Term]:
    """The axis of the classes, where the labels that count are, and each sample's weight."""
    axis = min(1, x.rank - 1)
    labels = labels.reshape(*x.shape[:axis], 1, *x.shape[axis + 1 :])
    counted = ~labels.equals(ignored)
    hot = x.positions(axis).equals(labels)
    hot = hot * counted if 0 <= ignored < x.shape[axis] else hot
    return axis, hot, hot.where(weight.along(axis, x.rank), 0).sum(axis) if weight else counted


@rule("nll_loss_forward", "nll_loss2d_forward")
def _nll(
    call: Call, x: Term, labels: Term, weight: Term | None, reduction: int, ignored: int
) -> tuple[Term, Term]:
    axis, hot, weights = _labelled(x, labels, weight, ignored)
    call.bounds.require(labels, "label", 0, x.shape[axis] - 1, ignored)
    losses = -hot.where(x, 0).sum(axis)
    losses = losses * weights if weight else losses
    if reduction == _NO_REDUCTION:
        return losses, call.constant(0)
    total = weights.to(DType.F32).sum()
    return losses.sum() / total if reduction == _MEAN else losses.sum(), total


@rule("nll_loss_backward", "nll_loss2d_backward")
def _nll_backward(
    _: Call,
    grad: Term,
    x: Term,
    labels: Term,
    weight: Term | None,
    reduction: int,
    ignored: int,
    total: Term,
) -> Term:
    axis, hot, weights = _labelled(x, labels, weight, ignored)
    grad = -grad.reshape(*weights.shape) if reduction == _NO_REDUCTION else -grad
    grad = grad / total if reduction == _MEAN else grad
    return hot.where(grad * weight.along(axis, x.rank) if weight else grad, 0)
