"""The pages on debugging, presets and encodings say what the code does."""

import json
import re

from tests.cosim.tensix.diagnose.launches import MODEL, failure, pipeline, program, reader
from tests.docs.pages import ROOT
from waferlab.cosim.run.failures import Faulted, Stalled
from waferlab.firmware.tensix import reference
from waferlab.firmware.tensix.arch import PRESETS, Arch
from waferlab.firmware.tensix.faults import Fault
from waferlab.tools.machines import load_arch


def page(name):
    return (ROOT / "docs/tensix" / name).read_text(encoding="utf-8")


def test_the_reference_page_is_up_to_date():
    assert page("instructions.md") == reference.page(), (
        "run: python -m waferlab.tools.reference --arch wormhole > docs/tensix/instructions.md"
    )


def test_the_presets_page_agrees_with_the_presets_and_rules(tmp_path):
    text = page("presets.md")
    for key in Arch.rules.keys() - {"name"}:
        values = " | ".join(json.dumps(getattr(arch, key)) for arch in PRESETS)
        assert f"| `{key}` | {values} | {Arch.rules[key].text} |" in text
    (path := tmp_path / "fast.toml").write_text(re.search(r"(?s)```toml[^\n]*\n(.*?)```", text)[1])
    assert (load_arch(str(path)).hop_cycles, load_arch(str(path)).columns) == (4, 10)


def test_the_debugging_page_shows_real_reports():
    hang = failure(Stalled, pipeline(mesh=(2, 2), reader=reader(4)), MODEL)
    early = """const uint32_t at = get_write_ptr(0);
        noc_async_read(get_noc_addr_from_bank_id<true>(0, 0), at, 2048);
        cb_push_back(0, 1);"""
    for error in hang, failure(Faulted, program(reader=early), MODEL):
        assert re.sub(r"  // .*", "", f"error: {error}\n") in page("debugging.md")
    assert [each.name for each in Fault if f"`{each.name}`" not in page("debugging.md")] == []
