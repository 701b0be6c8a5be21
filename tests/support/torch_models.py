"""Small models of the usual kinds. Each takes a batch and its labels, and returns the loss."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint


class Classifier(nn.Sequential):
    def forward(self, x, labels):
        return F.cross_entropy(super().forward(x), labels)


def mlp(features=12, hidden=20, classes=5):
    return Classifier(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, classes))


def cnn(classes=5):
    """For images of 8 x 8."""
    return Classifier(
        nn.Conv2d(1, 4, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 6, 3, padding=1, bias=False),
        nn.BatchNorm2d(6),
        nn.ReLU(),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(24, classes),
    )


class GptBlock(nn.Module):
    def __init__(self, hidden, heads, dropout):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(hidden), nn.LayerNorm(hidden)
        self.qkv, self.out = nn.Linear(hidden, 3 * hidden), nn.Linear(hidden, hidden)
        self.mlp = nn.Sequential(
            nn.Linear(hidden, 2 * hidden),
            nn.GELU(),
            nn.Linear(2 * hidden, hidden),
            nn.Dropout(dropout),
        )

    def forward(self, x):
        parts = self.qkv(self.norm1(x)).chunk(3, -1)
        q, k, v = (each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class Gpt(nn.Module):
    def __init__(self, vocabulary=19, hidden=16, heads=2, layers=2, positions=8, dropout=0.0):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, hidden)
        self.positions = nn.Embedding(positions, hidden)
        self.blocks = nn.Sequential(*(GptBlock(hidden, heads, dropout) for _ in range(layers)))
        self.norm = nn.LayerNorm(hidden)
        self.head = nn.Linear(hidden, vocabulary, bias=False)
        self.tokens.weight = self.head.weight

    def forward(self, ids, labels):
        x = self.tokens(ids) + self.positions(torch.arange(ids.shape[1]))
        logits = self.head(self.norm(self.blocks(x)))
        return F.cross_entropy(logits.flatten(0, 1), labels.flatten())


def rotated(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


class LlamaBlock(nn.Module):
    def __init__(self, hidden, heads, groups, wide):
        super().__init__()
        self.size = hidden // heads
        self.norm1, self.norm2 = nn.RMSNorm(hidden, 1e-5), nn.RMSNorm(hidden, 1e-5)
        self.q, self.out = (nn.Linear(hidden, hidden, bias=False) for _ in range(2))
        self.k, self.v = (nn.Linear(hidden, groups * self.size, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(hidden, wide, bias=False) for _ in range(2))
        self.down = nn.Linear(wide, hidden, bias=False)

    def forward(self, x, cos, sin):
        normal = self.norm1(x)
        q, k, v = (
            each(normal).unflatten(-1, (-1, self.size)).transpose(1, 2)
            for each in (self.q, self.k, self.v)
        )
        q, k = rotated(q, cos, sin), rotated(k, cos, sin)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normal = self.norm2(x)
        return x + self.down(F.silu(self.gate(normal)) * self.up(normal))


class Llama(nn.Module):
    def __init__(
        self, vocabulary=19, hidden=16, heads=4, groups=2, wide=28, layers=2, recompute=False
    ):
        super().__init__()
        self.recompute, size = recompute, hidden // heads
        self.tokens = nn.Embedding(vocabulary, hidden)
        self.blocks = nn.ModuleList(LlamaBlock(hidden, heads, groups, wide) for _ in range(layers))
        self.norm = nn.RMSNorm(hidden, 1e-5)
        self.head = nn.Linear(hidden, vocabulary, bias=False)
        self.register_buffer("frequencies", 10000 ** -(torch.arange(0, size, 2) / size))

    def forward(self, ids, labels):
        angles = torch.outer(torch.arange(ids.shape[1]), self.frequencies).repeat(1, 2)
        x, tables = self.tokens(ids), (angles.cos(), angles.sin())
        for block in self.blocks:
            if self.recompute:
                x = checkpoint(block, x, *tables, use_reentrant=False)
            else:
                x = block(x, *tables)
        return F.cross_entropy(self.head(self.norm(x)).flatten(0, 1), labels.flatten())


MODELS = {
    "mlp": lambda draw: (mlp(), draw.fixed(6, 12), draw.ids(5, 6)),
    "cnn": lambda draw: (cnn(), draw.fixed(4, 1, 8, 8), draw.ids(5, 4)),
    "gpt": lambda draw: (Gpt(), draw.ids(19, 4, 6), draw.ids(19, 4, 6)),
    "llama": lambda draw: (Llama(), draw.ids(19, 4, 6), draw.ids(19, 4, 6)),
}
