"""Every operation that the tensor graph takes from PyTorch, on ragged shapes.

A case gives a module or a function, and then its arguments. Their first axis counts the samples.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.parametrizations import weight_norm
from torch.utils.checkpoint import checkpoint

from tests.support.torch_graphs import Function
from tests.support.torch_models import rotated


def _on(function, rank=3, count=1, low=2):
    """A function of that many tensors of one shape."""

    def case(draw):
        shape = draw.sizes(rank, low)
        return function, *(draw.floats(*shape) for _ in range(count))

    return case


def _random_weights(module):
    for weight in module.parameters():
        nn.init.normal_(weight)
    return module


def _layer(make, rank, axis=-1):
    """A module that is told the size of one axis."""

    def case(draw):
        shape = draw.sizes(rank, 3)
        return _random_weights(make(shape[axis])), draw.floats(*shape)

    return case


def _image(module):
    return lambda draw: (module, draw.floats(*draw.sizes(2, 2, 3), *draw.sizes(2, 6, 9)))


def _convolution(kind, rank, groups=1, **options):
    def case(draw):
        channels = [groups * each for each in draw.sizes(2, 1, 3)]
        drawn = {
            "kernel_size": draw.sizes(rank, 1, 3),
            "stride": draw.sizes(rank, 1, 3),
            "padding": draw.sizes(rank, 0, 2),
            "dilation": draw.sizes(rank, 1, 2),
        }
        module = kind(*channels, groups=groups, **drawn | options)
        return module, draw.floats(draw.randint(1, 3), channels[0], *draw.sizes(rank, 5, 8))

    return case


def _linear(rank, bias=True):
    def case(draw):
        shape = draw.sizes(rank, 1, 11)
        return nn.Linear(shape[-1], draw.randint(1, 11), bias), draw.floats(*shape)

    return case


def _embedding(**options):
    def case(draw):
        count, size = draw.sizes(2, 3, 13)
        return nn.Embedding(count, size, **options), draw.ids(count, *draw.sizes(2))

    return case


def _tied(draw):
    count, size = draw.sizes(2, 3, 13)
    module = Function(lambda ids, w: F.embedding(ids, w) @ w.T, w=draw.fixed(count, size))
    return module, draw.ids(count, *draw.sizes(2))


def _positions(draw):
    batch, length, size = draw.sizes(3)

    def add(x, table):
        return x + table(torch.arange(1, length + 1).expand(batch, -1))

    return Function(add, table=nn.Embedding(9, size)), draw.floats(batch, length, size)


def _attention(groups=1, mask=None, same_length=True, **options):
    def case(draw):
        batch, heads, length, size = draw.sizes(4, 2, 4)
        other = length if same_length else length + 3
        query = draw.floats(batch, heads * groups, length, size)
        key, value = (draw.floats(batch, heads, other, size) for _ in range(2))
        masks = [mask(draw.fixed(batch, 1, length, other))] if mask else []

        def attend(*given):
            return F.scaled_dot_product_attention(*given, enable_gqa=groups > 1, **options)

        return attend, query, key, value, *masks

    return case


def _by_hand(draw):
    def attend(q, k, v):
        allowed = torch.ones(q.shape[2], q.shape[2]).tril()
        scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
        return scores.masked_fill(allowed == 0, -math.inf).softmax(-1) @ v

    return _on(attend, 4, 3)(draw)


def _multihead(need_weights):
    def case(draw):
        batch, length, heads, size = draw.sizes(4, 2, 4)
        padding = torch.arange(length) > draw.ids(length, batch, 1)

        def attend(x, padding, layer):
            return layer(x, x, x, key_padding_mask=padding, need_weights=need_weights)

        layer = nn.MultiheadAttention(heads * size, heads, batch_first=True)
        return Function(attend, layer=layer), draw.floats(batch, length, heads * size), padding

    return case


def _encoder(training):
    def case(draw):
        batch, length, heads, size = draw.sizes(4, 2, 4)
        layer = nn.TransformerEncoderLayer(heads * size, heads, 9, 0, batch_first=True)

        def encode(x, stack):
            with torch.set_grad_enabled(training):
                return stack(x, mask=nn.Transformer.generate_square_subsequent_mask(length))

        stack = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False).train(training)
        return Function(encode, stack=stack), draw.floats(batch, length, heads * size)

    return case


def _rope(rotate):
    def case(draw):
        batch, heads, length, pairs = draw.sizes(4, 2, 4)

        def apply(x):
            frequencies = 1 / 10000 ** (torch.arange(0, 2 * pairs, 2).float() / (2 * pairs))
            return rotate(x, torch.outer(torch.arange(length), frequencies))

        return apply, draw.floats(batch, heads, length, 2 * pairs)

    return case


def _rotate_halves(x, angles):
    angles = torch.cat((angles, angles), -1)
    return rotated(x, angles.cos(), angles.sin())


def _rotate_pairs(x, angles):
    even, odd, cos, sin = x[..., ::2], x[..., 1::2], angles.cos(), angles.sin()
    return torch.stack((even * cos - odd * sin, even * sin + odd * cos), -1).flatten(-2)


def _rotate_complex(x, angles):
    turns = torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns).flatten(-2)


def _labelled(function, places=0, ignored=None, weighted=False):
    def case(draw):
        batch, classes, *rest = draw.sizes(2 + places, 3, 9)
        labels = draw.ids(classes, batch, *rest)
        options = {"weight": torch.rand(classes) + 0.5} if weighted else {}
        if ignored is not None:
            labels[0], labels[1], options["ignore_index"] = ignored, 0, ignored
        return lambda x, y: function(x, y, **options), draw.floats(batch, classes, *rest), labels

    return case


def _cross_entropy(**options):
    return lambda x, y, **more: F.cross_entropy(x, y, **options, **more)


def _indexed(function):
    """A function of [batch, count, size], and of indices [batch, number] into its middle axis."""

    def case(draw):
        batch, count, size, number = draw.sizes(4, 3)
        return function, draw.floats(batch, count, size), draw.ids(count, batch, number)

    return case


def _table(draw):
    rows, size = draw.sizes(2, 3)
    module = Function(lambda ids, table: table[ids], table=draw.fixed(rows, size))
    return module, draw.ids(2 * rows, *draw.sizes(2)) - rows


def _integers(function):
    return lambda draw: (function, draw.ids(41, *draw.sizes(2)) - 20)


def _written_through_views(x):
    y = x * 2
    y[:, 0] = 1
    y[:, 1:, ::2] += x[:, :-1, ::2]
    y.transpose(1, 2)[:, -1].mul_(3)
    return y


def _in_place(x):
    y = x.clone()
    before = y.transpose(1, 2).contiguous()
    view = y.flatten(1)
    y.add_(1).relu_()
    return before, view, (y * 2).unsqueeze_(1)


def _diagonal(x):
    y = x * 1
    y.diagonal(1, 1, 2).fill_(5)
    return y


def _masked_write(x):
    y = x * 1
    y[y < 0] = 0.5
    return y


def _position_table(x):
    table, angles = (
        torch.zeros(x.shape[1], 4),
        torch.arange(x.shape[1])[:, None] / torch.tensor([1, 9]),
    )
    table[:, 0::2], table[:, 1::2] = angles.sin(), angles.cos()
    return x[..., :1] + table


def _put(x, ids):
    y = x * 1
    y[torch.arange(len(x)), ids[:, 0]] = x[:, 0] * 3
    return y


def _recomputed(reentrant):
    def case(draw):
        def twice(x, layer):
            return checkpoint(lambda x: layer(layer(x).tanh()), x, use_reentrant=reentrant)

        return Function(twice, layer=nn.Linear(5, 5)), draw.floats(*draw.sizes(2), 5)

    return case


def _recurrent(kind):
    return lambda draw: (kind(3, 4, batch_first=True), draw.floats(*draw.sizes(2, 2, 3), 3))


def _each(prefix, make, **functions):
    return {f"{prefix} {name}": make(function) for name, function in functions.items()}


CASES = {
    "linear": _linear(2),
    "linear on sequences": _linear(3),
    "linear without bias": _linear(3, bias=False),
    "linear to a vector": lambda draw: (
        Function(lambda x, w: x @ w, w=draw.fixed(5)),
        draw.floats(*draw.sizes(1), 5),
    ),
    "bmm": _on(lambda x, y: x @ y.mT, count=2),
    "einsum": _on(lambda x, y: torch.einsum("bihd,bjhd->bhij", x, y), 4, 2),
    "conv1d": _convolution(nn.Conv1d, 1),
    "conv2d": _convolution(nn.Conv2d, 2),
    "conv2d in groups": _convolution(nn.Conv2d, 2, groups=2),
    "conv2d same": _convolution(nn.Conv2d, 2, kernel_size=3, stride=1, padding="same"),
    "conv2d of patches": _convolution(nn.Conv2d, 2, kernel_size=2, stride=2, dilation=1),
    "conv2d reflected": _convolution(nn.Conv2d, 2, padding_mode="reflect"),
    "conv2d transposed": _convolution(nn.ConvTranspose2d, 2, groups=2, padding=1),
    **_each(
        "pool",
        _image,
        max=nn.MaxPool2d(2),
        max_overlapping=nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        max_dilated=nn.MaxPool2d((2, 3), 1, dilation=2, return_indices=True),
        max_of_ties=lambda x: F.max_pool2d(x - x.detach() + x.detach().round(), 2),
        max_1d=lambda x: F.max_pool1d(x.flatten(2), 3),
        average=nn.AvgPool2d(2),
        average_overlapping=nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        average_without_padding=nn.AvgPool2d(3, 1, 1, count_include_pad=False),
        adaptive=nn.AdaptiveAvgPool2d((3, 4)),
        adaptive_even=lambda x: F.adaptive_avg_pool2d(x[..., :6, :6], (3, 2)),
        adaptive_global=nn.AdaptiveAvgPool2d(1),
        adaptive_max=nn.AdaptiveMaxPool2d(1),
        upsample=nn.Upsample(scale_factor=2),
        bilinear=nn.Upsample(scale_factor=(1.7, 0.6), mode="bilinear"),
        bilinear_to_corners=nn.Upsample((11, 4), mode="bilinear", align_corners=True),
    ),
    "norm layer": _layer(nn.LayerNorm, 3),
    "norm layer plain": _on(lambda x: F.layer_norm(x, x.shape[1:])),
    "norm rms": _layer(nn.RMSNorm, 3),
    "norm batch 1d": _layer(nn.BatchNorm1d, 2),
    "norm batch 2d": _layer(nn.BatchNorm2d, 4, axis=1),
    "norm batch in eval": _layer(lambda size: nn.BatchNorm2d(size).eval(), 4, axis=1),
    "norm group": lambda draw: (
        _random_weights(nn.GroupNorm(2, 6)),
        draw.floats(*draw.sizes(1), 6, *draw.sizes(2)),
    ),
    "norm batch without momentum": _layer(lambda size: nn.BatchNorm1d(size, momentum=None), 2),
    "norm weight": _layer(lambda size: weight_norm(nn.Linear(size, 3)), 2),
    "norm l2": _on(lambda x: F.normalize(x, dim=-1)),
    "embedding": _embedding(),
    "embedding with padding": _embedding(padding_idx=1),
    "embedding tied": _tied,
    "embedding of positions": _positions,
    **_each(
        "activation",
        _on,
        relu=nn.ReLU(),
        relu6=lambda x: F.relu6(x * 4),
        gelu=nn.GELU(),
        gelu_tanh=nn.GELU("tanh"),
        silu=nn.SiLU(),
        tanh=nn.Tanh(),
        sigmoid=nn.Sigmoid(),
        leaky=nn.LeakyReLU(0.2),
        elu=nn.ELU(),
        softplus=nn.Softplus(),
        mish=nn.Mish(),
        hardswish=nn.Hardswish(),
        log_sigmoid=nn.LogSigmoid(),
        glu=lambda x: F.glu(torch.cat((x, x * 2), -1)),
        softmax=nn.Softmax(-1),
        softmax_inner=nn.Softmax(1),
        log_softmax=nn.LogSoftmax(-1),
    ),
    "attention": _attention(same_length=False),
    "attention causal": _attention(is_causal=True, scale=0.3),
    "attention grouped": _attention(groups=2, is_causal=True),
    "attention with a boolean mask": _attention(mask=lambda x: x > -0.2),
    "attention with an added mask": _attention(mask=lambda x: x, same_length=False),
    "attention with a learnt mask": _attention(mask=torch.Tensor.requires_grad_),
    "attention by hand": _by_hand,
    "attention multihead": _multihead(need_weights=False),
    "attention multihead with weights": _multihead(need_weights=True),
    "encoder": _encoder(training=True),
    "encoder in eval": _encoder(training=False),
    **_each("rope", _rope, halves=_rotate_halves, pairs=_rotate_pairs, complex=_rotate_complex),
    "loss cross-entropy": _labelled(_cross_entropy()),
    "loss cross-entropy ignoring": _labelled(_cross_entropy(), ignored=-100),
    "loss cross-entropy ignoring a class": _labelled(_cross_entropy(reduction="sum"), ignored=1),
    "loss cross-entropy smoothed": _labelled(_cross_entropy(label_smoothing=0.1), ignored=-100),
    "loss cross-entropy weighted": _labelled(_cross_entropy(), ignored=2, weighted=True),
    "loss cross-entropy unreduced": _labelled(_cross_entropy(reduction="none"), weighted=True),
    "loss cross-entropy on sequences": _labelled(_cross_entropy(), places=1, ignored=-100),
    "loss nll": _labelled(F.nll_loss),
    "accuracy": _labelled(lambda x, y: (x.argmax(1) == y).float().mean()),
    "one-hot": _labelled(lambda x, y: x * F.one_hot(y, x.shape[1])),
    **_each(
        "loss",
        lambda function: _on(function, 2, 2),
        mse=F.mse_loss,
        l1=F.l1_loss,
        smooth_l1=F.smooth_l1_loss,
        soft_labels=lambda x, y: F.cross_entropy(x, y.softmax(1)),
        bce_with_logits=lambda x, y: F.binary_cross_entropy_with_logits(x, y.detach().sigmoid()),
        bce=lambda x, y: F.binary_cross_entropy(x.sigmoid(), (y > 0).float()),
        kl=lambda x, y: F.kl_div(x.log_softmax(1), y.detach().softmax(1), reduction="batchmean"),
        cosine=F.cosine_similarity,
    ),
    **_each(
        "binary",
        lambda function: _on(function, count=2),
        arithmetic=lambda x, y: (x + y, torch.sub(x, y, alpha=2), x * y, x / (y * y + 1), 2 - x),
        broadcast=lambda x, y: (x + y[:, :1], x * y[..., :1], x / (y[..., :1].abs() + 1)),
        extremes=lambda x, y: (torch.maximum(x, y), torch.minimum(x, y)),
        comparisons=lambda x, y: (x < y, x >= y, x != y, (x > 0) & ~(y <= 0), (x > 0) | (y > 0)),
        where=lambda x, y: (torch.where(x > y, x, 0.5), x.masked_fill(y > 0, -2)),
        power=lambda x, y: (x.abs() + 0.5) ** y,
        logic=lambda x, y: ((x > 0) ^ (y > 0), x.relu().logical_and(y), x.relu().logical_not()),
        lerp=lambda x, y: (x.lerp(y, 0.3), x.addcmul(x, y, value=2)),
        join=lambda x, y: (torch.cat((x, y[:, :1]), 1), torch.stack((x, y), -1)),
    ),
    **_each(
        "unary",
        _on,
        exponentials=lambda x: (x.exp(), x.expm1(), 2**x, (x * x + 0.1).log(), x.abs().log1p()),
        roots=lambda x: ((x * x + 0.1).sqrt(), (x * x + 0.1).rsqrt(), (x * x + 0.1).reciprocal()),
        logarithms=lambda x: (x.abs().log2(), x.abs().log10(), x.exp2(), (x / 50).expm1() * 50),
        waves=lambda x: (x.sin(), x.cos(), x.erf()),
        powers=lambda x: (x**2, x**3, (x * x + 0.5) ** -2, (x * x + 0.5) ** 1.5),
        clamp=lambda x: (x.clamp(-0.5, 0.7), x.clamp(min=0), x.clamp_max(0.1)),
        rounding=lambda x: (x.floor(), x.ceil(), (x * 3).round(), x.trunc(), x.sign(), -x),
        casts=lambda x: ((x * 3).long(), x.bool().float(), x.detach().half().float()),
        triangles=lambda x: (x.tril(), x.triu(1), x.tril(-1)),
        finite=lambda x: ((x.log()).isnan(), (1 / x.relu()).isinf()),
    ),
    **_each(
        "integer",
        _integers,
        arithmetic=lambda n: (n * 3 - 1, n // 3, n % 7, n**2, n / 4, n.fmod(3), n.clamp(0, 5)),
        counts=lambda n: (n.sum(1), (n > 0).sum(), (n > 0).any(1), (n > -15).all(1), n.cumsum(1)),
    ),
    **_each(
        "reduce",
        _on,
        sums=lambda x: (x.sum(), x.sum(1), x.sum((1, 2), keepdim=True), x.sum(0)),
        means=lambda x: (x.mean(), x.mean(1), x.mean(-1, keepdim=True)),
        variances=lambda x: (x.var(-1), x.var(1, unbiased=False), x.std((1, 2))),
        extremes=lambda x: (x.amax(-1), x.max(1), x.min(2), x.argmin(1)),
        top=lambda x: (x.topk(2), x.topk(2, 1, largest=False)),
        overall_extreme=lambda x: x.max(),
        moments=lambda x: (*torch.var_mean(x, 1), x.amin(1), x.flatten().dot(x.flatten())),
        norms=lambda x: (x.norm(), x.norm(1, -1), x.logsumexp(-1)),
        cumsum=lambda x: x.cumsum(1),
        products=lambda x: (x.prod(1), x.tanh().prod(), x.relu().cumprod(-1)),
    ),
    **_each(
        "shape",
        lambda function: _on(function, low=3),
        permute=lambda x: x.permute(0, 2, 1).reshape(len(x), -1) * 2,
        slices=lambda x: (x[:, 1:], x[:, -1], x[..., ::2], x[:, None, :2, 1]),
        split=lambda x: (*x.split(2, 1), *x.chunk(2, -1), *x.unbind(1)),
        pad=lambda x: (F.pad(x, (1, 2, 0, 1), value=3), F.pad(x, (-1, 1))),
        pad_by_copies=lambda x: [F.pad(x, (2, 1), each) for each in ("reflect", "replicate")],
        flip=lambda x: (x.flip(1, 2), x.roll((1, -1), (1, 2))),
        repeat=lambda x: (x.repeat(1, 2, 3), x[:, :1].expand_as(x), x.repeat_interleave(2, 1)),
        windows=lambda x: x.unfold(1, 2, 1),
        from_numpy=lambda x: x * torch.from_numpy(np.arange(x.shape[2], dtype=np.float32)),
        spaced=lambda x: x * torch.linspace(-1, 2, x.shape[2]) + torch.full_like(x, 3),
        made=lambda x: x + torch.arange(x.shape[2]) * torch.tensor(0.5) + x.new_ones(1),
    ),
    **_each(
        "write",
        lambda function: _on(function, low=3),
        views=_written_through_views,
        in_place=_in_place,
        diagonal=_diagonal,
        masked=_masked_write,
        table=_position_table,
    ),
    **_each(
        "index",
        _indexed,
        gather=lambda x, ids: x.gather(1, ids[..., None].expand(-1, -1, x.shape[2])),
        scatter=lambda x, ids: x.scatter(1, ids[:, :1, None].expand(-1, -1, x.shape[2]), 2.0),
        scatter_add=lambda x, ids: x.scatter_add(1, ids[:, :2, None], x[:, :2, :1] * 2),
        of_each_row=lambda x, ids: x[torch.arange(len(x)), ids[:, 0]],
        several_of_each_row=lambda x, ids: x[torch.arange(len(x))[:, None], ids],
        by_a_list=lambda x, _: (x[:, [-1]], x[:, [2, 0, 2]], x[:, [0, 1], [2, 0]]),
        select=lambda x, _: x.index_select(2, torch.tensor([1, 1, 0])),
        put=_put,
    ),
    "index a table": _table,
    "checkpoint": _recomputed(reentrant=False),
    "checkpoint reentrant": _recomputed(reentrant=True),
    "lstm": _recurrent(nn.LSTM),
    "gru": _recurrent(nn.GRU),
}
