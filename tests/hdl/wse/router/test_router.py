import dataclasses
import functools

import pytest

from tests.hdl.wse.router.chain import Chain, run_on_chain
from waferlab.cosim.rtl import export_verilog
from waferlab.firmware.wse.arch import WSE2

WIDE = dataclasses.replace(WSE2, colors=32, router_depth=3)
DEEP = dataclasses.replace(WSE2, colors=4, router_depth=8)


@functools.cache
def design(arch, length):
    return export_verilog(Chain(arch, length))


def run(module, arch, length, **options):
    return run_on_chain(design(arch, length), f"{__package__}.{module}", arch, length, **options)


@pytest.mark.parametrize("module", ["timing", "routes", "soak"])
@pytest.mark.parametrize(("arch", "length"), [(WSE2, 3), (WIDE, 2)], ids=["wse2", "wide"])
def test_a_chain_of_routers(arch, length, module):
    assert run(module, arch, length)


def test_asleep_and_no_undefined_bit_under_icarus():
    assert run("sleep", DEEP, 1, simulator="icarus", debug=True)
