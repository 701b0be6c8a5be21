import re

from tests.docs.pages import ROOT
from waferlab.firmware.sunway.arch import PRESETS, Arch
from waferlab.tools.machines import load_arch

PAGE = (ROOT / "docs/sunway/presets.md").read_text(encoding="utf-8")


def test_the_page_has_every_key_with_its_values_and_its_rule():
    assert re.findall(r"(?m)^\| `(\w+)` \| (\d+) \| (\d+) \| ([^|]+) \|", PAGE) == [
        (key, *(str(getattr(arch, key)) for arch in PRESETS), rule.text)
        for key, rule in Arch.rules.items()
        if key != "name"
    ]


def test_its_preset_file_loads(tmp_path):
    (path := tmp_path / "roomy.toml").write_text(re.search(r"(?s)```toml.*?\n(.*?)```", PAGE)[1])
    arch = load_arch(str(path))
    assert (arch.ldm_bytes, arch.dma_cycles, arch.columns) == (262144, 8, 8)
