"""The shape of a transformer, as its `config.json` gives it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes

FAMILIES = "gpt2", "llama", "mistral", "qwen2"
MAX_LAYERS, MAX_WIDTH = 256, 1 << 20


@dataclass(frozen=True)
class Transformer:
    """GPT-2 has LayerNorm, GELU and learned positions. The rest have RMSNorm, SwiGLU and RoPE."""

    is_gpt: bool
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    inner: int  # the width of the MLP
    vocabulary: int
    positions: int  # the longest sequence
    tied: bool  # whether the output head is the embedding
    qkv_bias: bool = False


def read_config(path: Path) -> Transformer:
    """`path` is the file, or the folder that has it."""
    file = path / "config.json" if path.is_dir() else path
    data = read_bytes(file)
    try:
        keys = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON: {error}") from None
    try:
        return _transformer(keys if isinstance(keys, dict) else {})
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _transformer(keys: Mapping[str, Any]) -> Transformer:
    def size(key: str, default: int | None = None, most: int = MAX_WIDTH) -> int:
        if (value := default if keys.get(key) is None else keys[key]) is None:
            raise InputError(f"it has no {key}")
        if type(value) is not int or not 1 <= value <= most:
            raise InputError(f"{key} must be a whole number from 1 to {most:,}, not {value!r}")
        return value

    def divided(whole: str, parts: str, default: int | None = None) -> int:
        if size(whole) % size(parts, default):
            raise InputError(f"{whole} must be a multiple of {parts}")
        return size(whole) // size(parts, default)

    if (family := str(keys.get("model_type")).lower()) not in FAMILIES:
        found = f"is {keys['model_type']!r}" if "model_type" in keys else "is missing"
        raise InputError(f"its model_type {found}, and waferlab knows {', '.join(FAMILIES)}")
    if family == "gpt2":
        return Transformer(
            is_gpt=True,
            layers=size("n_layer", most=MAX_LAYERS),
            hidden=size("n_embd"),
            heads=size("n_head"),
            kv_heads=size("n_head"),
            head_size=divided("n_embd", "n_head"),
            inner=size("n_inner", 4 * size("n_embd")),
            vocabulary=size("vocab_size"),
            positions=size("n_positions", 1024),
            tied=bool(keys.get("tie_word_embeddings", True)),
            qkv_bias=True,
        )
    heads = size("num_attention_heads")
    own_size = keys.get("head_dim") is not None
    head_size = size("head_dim") if own_size else divided("hidden_size", "num_attention_heads")
    if head_size % 2:
        raise InputError(f"RoPE needs heads of an even size, not {head_size}")
    return Transformer(
        is_gpt=False,
        layers=size("num_hidden_layers", most=MAX_LAYERS),
        hidden=size("hidden_size"),
        heads=heads,
        kv_heads=heads // divided("num_attention_heads", "num_key_value_heads", heads),
        head_size=head_size,
        inner=size("intermediate_size"),
        vocabulary=size("vocab_size"),
        positions=size("max_position_embeddings", 2048, 1 << 24),
        tied=bool(keys.get("tie_word_embeddings", False)),
        qkv_bias=family == "qwen2" or bool(keys.get("attention_bias")),
    )
