import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest

from waferlab.firmware import SMALL, TINY, WSE2, WSE3, Arch, InputError, load_arch, save_arch
from waferlab.firmware.wse.arch import PRESETS, RULES
from waferlab.firmware.wse.features import SWITCHED


def test_presets_are_found_in_any_letter_case():
    assert [load_arch(name) for name in ("wse2", "WSE3", "Small")] == [WSE2, WSE3, SMALL]
    with pytest.raises(InputError, match="no preset is named 'wse4'; choose from wse2, wse3"):
        load_arch("wse4")
    with pytest.raises(InputError, match=r"cannot read wse4\.toml"):
        load_arch("wse4.toml")


@pytest.mark.parametrize(
    "text",
    [
        'version = 1\nbase = "wse3"\nlanes = 16\ninput_queues = [3, 5]\n',
        '\ufeff# mine\r\n\r\nBase\t= "WSE3"\r\nLANES=16\r\ninput_queues = [\r\n3,\r\n5,\r\n]',
    ],
)
def test_a_file_derives_a_preset(tmp_path, text):
    path = tmp_path / "wide.toml"
    path.write_bytes(text.encode())
    assert load_arch(path) == dataclasses.replace(WSE3, name="wide", lanes=16, input_queues=(3, 5))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("colours = 8", "no key is named 'colours'; did you mean colors?"),
        ("[tile]\nlanes = 2", "no key is named 'tile'; the keys are version, base, name"),
        ("lanes = 2\nLanes = 4", "lanes is given twice"),
        ("lanes = 3", "lanes must be 2, 4, 8 or 16, not 3"),
        ('lanes = "4"', "lanes must be a whole number, 2, 4, 8 or 16, not '4'"),
        ("lanes = 4.0", "lanes must be a whole number"),
        ("fifos = true", "fifos must be a whole number"),
        ("switches = 1", "switches must be true or false, not 1"),
        ('f16 = "no"', "f16 must be true or false, not 'no'"),
        ("f32 = false", "a scalar FPU needs f32: set scalar_fpu = false too"),
        ("input_queues = 4", "input_queues must be a list of 1 to 16 depths, each 1 to 16, not 4"),
        ('dsrs = [1, 2, "3"]', "dsrs must be a list of three counts"),
        ("sram_bytes = 2050", "sram_bytes must be a multiple of 32"),
        ("name = 3", "name must be printable text"),
        ('base = "wse1"', "base: no preset is named 'wse1'"),
        ("base = 2", "base: no preset is named 2"),
        ("version = 2\nnovelty = 1", "format version 2, and this waferlab reads up to version 1"),
        ('version = "1"', "version must be a whole number"),
        ("# nothing\n", "it is empty"),
        ("lanes: 4", "is not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_with_the_rule(tmp_path, text, cause):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}.*{re.escape(cause)}"):
        load_arch(str(path))


@pytest.mark.parametrize(
    "arch", [WSE3, TINY, dataclasses.replace(SMALL, name='é "x" \\ \U0001f600')]
)
def test_a_saved_arch_loads_again(tmp_path, arch):
    save_arch(arch, tmp_path / "saved.toml")
    assert load_arch(tmp_path / "saved.toml") == arch


def test_the_manual_agrees_with_the_presets_and_rules(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "reference/presets.md").read_text(
        encoding="utf-8"
    )
    for key in RULES.keys() - {"name", *(each.key for each in SWITCHED)}:
        values = " | ".join(json.dumps(getattr(arch, key)) for arch in PRESETS.values())
        assert f"| `{key}` | {values} | {RULES[key].text} |" in manual
    for feature in SWITCHED:
        assert f"| `{feature.key}` | {'yes' if TINY.has(feature) else 'no'} |" in manual
        assert all(arch.has(feature) for arch in (WSE2, WSE3, SMALL))
    (tmp_path / "wide.toml").write_text(re.search(r"(?s)```toml[^\n]*\n(.*?)```", manual)[1])
    assert load_arch(tmp_path / "wide.toml").bank_rows == 32768 // (8 * 16)


def test_every_field_has_a_rule_and_becomes_plain():
    assert list(RULES) == [field.name for field in dataclasses.fields(Arch)]
    arch = Arch(lanes=np.int64(4), dsrs=[16, np.int8(14), 14], loops=np.True_)
    assert repr(arch) == repr(WSE2)
