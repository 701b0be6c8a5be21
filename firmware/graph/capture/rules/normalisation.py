"""Layer, group, batch and weight normalisation. PyTorch spells out RMSNorm itself."""

from collections.abc import Sequence

from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.nodes import Function
from waferlab.firmware.graph.terms import Term

Maybe = Term | None
Three = tuple[Maybe, Maybe, Maybe]


def _moments(x: Term, axes: Sequence[int]) -> tuple[Term, Term]:
    mean = x.mean(axes)
    return mean, ((x - mean) * (x - mean)).mean(axes)


def _inverse_deviation(variance: Term, eps: float) -> Term:
    return (variance + eps).apply(Function.RSQRT)


def _affine(x: Term, weight: Maybe, bias: Maybe) -> Term:
    x = x * weight if weight else x
    return x + bias if bias else x


def _input_gradient(grad: Term, normal: Term, scale: Term, axes: Sequence[int]) -> Term:
    return (grad - grad.mean(axes) - normal * (grad * normal).mean(axes)) * scale


def _parameter_gradients(grad: Term, normal: Term, axes: Sequence[int]) -> tuple[Term, Term]:
    return ((grad * normal).sum(axes), grad.sum(axes)) if axes else (grad * normal, grad)


def _wanted(mask: Sequence[bool], *gradients: Term) -> list[Maybe]:
    return [each if wanted else None for each, wanted in zip(gradients, mask, strict=True)]


def _by_channel(x: Term, vector: Maybe) -> Maybe:
    return vector.along(1, x.rank) if vector else None


def _but_channels(x: Term) -> list[int]:
    return [0, *range(2, x.rank)]


@rule("native_layer_norm")
def _layer(_: Call, x: Term, shape: Sequence[int], weight: Maybe, bias: Maybe, eps: float) -> Three:
    mean, variance = _moments(x, range(-len(shape), 0))
    scale = _inverse_deviation(variance, eps)
    return _affine((x - mean) * scale, weight, bias), mean, scale


@rule("native_layer_norm_backward")
def _layer_backward(
    _: Call,
    grad: Term,
    x: Term,
    shape: Sequence[int],
    mean: Term,
    scale: Term,
    weight: Maybe,
    bias: Maybe,
    mask: Sequence[bool],
) -> list[Maybe]:
    normal = (x - mean) * scale
    to_parameters = _parameter_gradients(grad, normal, range(x.rank - len(shape)))
    to_x = _input_gradient(_affine(grad, weight, None), normal, scale, range(-len(shape), 0))
    return _wanted(mask, to_x, *to_parameters)


def _grouped(x: Term, groups: int) -> Term:
    return x.reshape(x.shape[0], groups, -1, *x.shape[2:])


@rule("native_group_norm")
def _group(
    _: Call,
    x: Term,
    weight: Maybe,
    bias: Maybe,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> Three:
    parts = _grouped(x, groups)
    mean, variance = _moments(parts, range(2, parts.rank))
    scale = _inverse_deviation(variance, eps)
    normal = ((parts - mean) * scale).reshape(*x.shape)
    return _affine(normal, _by_channel(x, weight), _by_channel(x, bias)), mean, scale


@rule("native_group_norm_backward")
def _group_backward(
    _: Call,
    grad: Term,
    x: Term,
    mean: Term,
    scale: Term,
    weight: Maybe,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    mask: Sequence[bool],
) -> list[Maybe]:
    mean, scale = (each.reshape(batch, groups, *[1] * (x.rank - 1)) for each in (mean, scale))
    normal = (_grouped(x, groups) - mean) * scale
    to_parameters = _parameter_gradients(grad, normal.reshape(*x.shape), _but_channels(x))
    weighted = _grouped(_affine(grad, _by_channel(x, weight), None), groups)
    to_x = _input_gradient(weighted, normal, scale, range(2, normal.rank))
    return _wanted(mask, to_x, *to_parameters)


@rule("native_batch_norm")
def _batch(
    call: Call,
    x: Term,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_variance: Maybe,
    training: bool,
    momentum: float,
    eps: float,
) -> Three:
    if training:
        mean, variance = _moments(x, _but_channels(x))
        if running_mean and running_variance:
            count = x.count(_but_channels(x))
            unbiased = variance.reshape(-1) * (momentum * count / (count - 1))
            call.update(3, running_mean * (1 - momentum) + mean.reshape(-1) * momentum)
            call.update(4, running_variance * (1 - momentum) + unbiased)
    else:
        assert running_mean
        assert running_variance
        mean, variance = running_mean.along(1, x.rank), running_variance.along(1, x.rank)
    scale = _inverse_deviation(variance, eps)
    gain = _affine(scale, _by_channel(x, weight), None)
    return _affine(x - mean, gain, _by_channel(x, bias)), mean, scale


@rule("native_batch_norm_backward", takes_empty=True)
def _batch_backward(
    _: Call,
    grad: Term,
    x: Term,
    weight: Maybe,
    running_mean: Term,
    running_variance: Term,
    mean: Term,
    scale: Term,
    training: bool,
    eps: float,
    mask: Sequence[bool],
) -> list[Maybe]:
    if not training:
        mean, scale = running_mean, _inverse_deviation(running_variance, eps)
    mean, scale = mean.along(1, x.rank), scale.along(1, x.rank)
    normal, axes = (x - mean) * scale, _but_channels(x)
    gain = _affine(scale, _by_channel(x, weight), None)
    to_x = _input_gradient(grad, normal, gain, axes) if training else grad * gain
    return _wanted(mask, to_x, *_parameter_gradients(grad, normal, axes))


@rule("_weight_norm_interface_backward")
def _weight_backward(
    _: Call, grad: Term, direction: Term, length: Term, norm: Term, dim: int
) -> tuple[Term, Term]:
    unit = direction / norm
    along = (grad * unit).sum([axis for axis in range(unit.rank) if axis != unit.axis(dim)])
    return (grad - unit * along) * (length / norm), along
