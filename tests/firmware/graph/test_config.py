import json

import pytest

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.models.config import read_config

LLAMA = {
    "model_type": "llama",
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "num_hidden_layers": 30,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
}


def read(folder, keys, encoding="utf-8"):
    text = json.dumps(keys, indent=2).replace("\n", "\r\n")
    (folder / "config.json").write_text(text, encoding)
    return read_config(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_llama_is_read_however_it_was_saved(tmp_path, encoding):
    shape = read(tmp_path, LLAMA, encoding)
    assert (shape.layers, shape.heads, shape.kv_heads, shape.head_size) == (30, 9, 3, 64)
    assert (shape.is_gpt, shape.tied, shape.qkv_bias) == (False, True, False)


def test_what_is_left_out_has_its_default(tmp_path):
    keys = {"model_type": "gpt2", "n_layer": 2, "n_embd": 96, "n_head": 3, "vocab_size": 50}
    shape = read(tmp_path, keys | {"n_inner": None})
    assert (shape.inner, shape.positions, shape.tied) == (384, 1024, True)
    assert read(tmp_path, LLAMA | {"num_key_value_heads": None}).kv_heads == 9
    assert read(tmp_path, LLAMA | {"head_dim": 128, "hidden_size": 577}).head_size == 128


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mixtral"}, "its model_type is 'mixtral', and waferlab knows gpt2, llama"),
        ({"vocab_size": None}, "it has no vocab_size"),
        ({"hidden_size": "576"}, "hidden_size must be a whole number from 1 to 1,048,576"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers must be a whole number from 1 to 256"),
        ({"hidden_size": 577}, "hidden_size must be a multiple of num_attention_heads"),
        ({"num_key_value_heads": 2}, "must be a multiple of num_key_value_heads"),
        ({"head_dim": 7}, "RoPE needs heads of an even size"),
    ],
)
def test_a_bad_key_is_named(tmp_path, change, message):
    with pytest.raises(InputError, match=f"config.json: .*{message}"):
        read(tmp_path, LLAMA | change)


@pytest.mark.parametrize(
    ("data", "message"), [(b"", "not JSON"), (b"\xff\x00\x01", "not JSON"), (b"[1]", "is missing")]
)
def test_another_kind_of_file_is_refused(tmp_path, data, message):
    (tmp_path / "model.json").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_config(tmp_path / "model.json")
