"""Each function `test_*` in cases/ is a program, which checks itself with `@assert`.

One that is named `test_both_*` must pass at comptime too. `test_late_*` calls `done()` itself, from
a later task. `test_wse2_*` and `test_wse3_*` are for that preset alone.
"""

import re
from pathlib import Path

import pytest

from tests.firmware.csl.support import ONE_PE, loaded, run
from waferlab.cosim import Faulted
from waferlab.firmware.wse.arch import WSE2, WSE3

CASES = Path(__file__).with_name("cases")
OF_THE_TILE = ("descriptors", "fabric", "fifos", "map", "queues", "registers", "tasks", "threads")


def cases():
    for path in sorted(CASES.glob("*.csl")):
        for name in re.findall(r"^fn (test_\w+)\(", path.read_text(), re.MULTILINE):
            for arch in (WSE2, WSE3) if path.stem in OF_THE_TILE else (WSE2,):
                if arch.name in name or "_wse" not in name:
                    yield pytest.param(path, name, arch, id=f"{path.stem}-{name[5:]}-{arch.name}")


@pytest.mark.parametrize(("path", "name", "arch"), list(cases()))
def test_case(path, name, arch):
    at_comptime = f"comptime {name}();" if "_both_" in name else ""
    finish = "" if "_late_" in name else "done();"
    source = f"{path.read_text()}\nfn main() void {{ {at_comptime} {name}(); {finish} }}"
    parts = {f"parts/{each.name}": each.read_text() for each in (CASES / "parts").iterdir()}
    run(source, {}, files=parts, arch=arch, backend="tiled")


def test_a_case_can_fail():
    with pytest.raises(Faulted, match=r"pe\.csl:3: @assert\(x == 2\);"):
        run("var x: u16 = 1;\nfn main() void {\n@assert(x == 2);\ndone(); }", {}, backend="tiled")


def test_every_pe_draws_the_same_numbers_until_it_is_seeded():
    layout = ONE_PE.replace("(1, 1);", '(2, 1); @set_tile_code(1, 0, "pe.csl");')
    source = "export var drawn: u16; fn main() void { drawn = @random16(); done(); }"
    with loaded(source, backend="tiled", layout=layout) as device:
        device.launch("export.main")
        assert device.read("drawn", "u2").ravel().tolist() == [0x477D] * 2
