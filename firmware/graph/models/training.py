"""The graph of a transformer's training step, captured from a model that has no weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from waferlab.firmware.graph.capture.tracer import capture
from waferlab.firmware.graph.models.config import Transformer
from waferlab.firmware.graph.nodes import DType, Graph

_HALVES = {DType.F16: torch.float16, DType.BF16: torch.bfloat16}


def _norm(shape: Transformer) -> nn.Module:
    return (nn.LayerNorm if shape.is_gpt else nn.RMSNorm)(shape.hidden)


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return (x * cos + torch.cat((-high, low), -1) * sin).to(x.dtype)


class _Attention(nn.Module):
    def __init__(self, shape: Transformer) -> None:
        super().__init__()
        self.shape, whole = shape, shape.heads * shape.head_size
        self.q = nn.Linear(shape.hidden, whole, shape.qkv_bias)
        self.k = nn.Linear(shape.hidden, shape.kv_heads * shape.head_size, shape.qkv_bias)
        self.v = nn.Linear(shape.hidden, shape.kv_heads * shape.head_size, shape.qkv_bias)
        self.out = nn.Linear(whole, shape.hidden, shape.is_gpt)

    def forward(self, x: Tensor, *rope: Tensor) -> Tensor:
        q, k, v = (
            each(x).unflatten(-1, (-1, self.shape.head_size)).transpose(1, 2)
            for each in (self.q, self.k, self.v)
        )
        if rope:
            q, k = _rotated(q, *rope), _rotated(k, *rope)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        result: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return result


class _Mlp(nn.Module):
    def __init__(self, shape: Transformer) -> None:
        super().__init__()
        self.gate = None if shape.is_gpt else nn.Linear(shape.hidden, shape.inner, False)
        self.up = nn.Linear(shape.hidden, shape.inner, shape.is_gpt)
        self.down = nn.Linear(shape.inner, shape.hidden, shape.is_gpt)

    def forward(self, x: Tensor) -> Tensor:
        up = self.up(x)
        if self.gate:
            inner = functional.silu(self.gate(x)) * up
        else:
            inner = functional.gelu(up, approximate="tanh")
        result: Tensor = self.down(inner)
        return result


class _Layer(nn.Module):
    def __init__(self, shape: Transformer) -> None:
        super().__init__()
        self.first_norm, self.attention = _norm(shape), _Attention(shape)
        self.second_norm, self.mlp = _norm(shape), _Mlp(shape)

    def forward(self, x: Tensor, *rope: Tensor) -> Tensor:
        x = x + self.attention(self.first_norm(x), *rope)
        result: Tensor = x + self.mlp(self.second_norm(x))
        return result


class _Model(nn.Module):
    def __init__(self, shape: Transformer, sequence: int, recompute: bool) -> None:
        super().__init__()
        self.recompute = recompute
        self.tokens = nn.Embedding(shape.vocabulary, shape.hidden)
        self.places = nn.Embedding(sequence, shape.hidden) if shape.is_gpt else None
        self.rope = [torch.empty(sequence, shape.head_size) for _ in range(2 * (not shape.is_gpt))]
        self.layers = nn.ModuleList(_Layer(shape) for _ in range(shape.layers))
        self.norm, self.head = _norm(shape), nn.Linear(shape.hidden, shape.vocabulary, False)
        if shape.tied:
            self.head.weight = self.tokens.weight

    def forward(self, ids: Tensor, positions: Tensor, labels: Tensor) -> Tensor:
        x = self.tokens(ids) + self.places(positions) if self.places else self.tokens(ids)
        for layer in self.layers:
            if self.recompute:
                x = checkpoint(layer, x, *self.rope, use_reentrant=False, preserve_rng_state=False)
            else:
                x = layer(x, *self.rope)
        return functional.cross_entropy(self.head(self.norm(x)).flatten(0, 1), labels.flatten())


def training_graph(
    shape: Transformer, batch: int, sequence: int, precision: DType, *, recompute: bool
) -> Graph:
    """With `recompute`, a layer keeps only its input, and runs again in the backward pass."""

    def step(*data: Tensor) -> Tensor:
        with torch.autocast("cpu", _HALVES.get(precision), enabled=precision.is_half):
            loss: Tensor = model(*data)
        torch.autograd.backward(loss)
        return loss

    with torch.device("meta"):
        model = _Model(shape, sequence, recompute)
        data = tuple(torch.empty(batch, sequence, dtype=torch.long) for _ in range(3))
    return capture(step, data, {}, models=[model]).graph
