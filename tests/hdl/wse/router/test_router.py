import dataclasses
import functools

import pytest

from tests.hdl.wse.router.chain import Chain, run_on_chain
from tests.support.marks import slow
from waferlab.cosim.rtl import export_verilog
from waferlab.firmware.wse.arch import SMALL, TINY, WSE2, WSE3

WIDE = dataclasses.replace(WSE2, colors=32, router_depth=3)
DEEP = dataclasses.replace(WSE3, colors=5, router_depth=8)
CHAINS = {"wse2": (WSE2, 3), "wide": (WIDE, 2), "wse3": (WSE3, 1), "small": (SMALL, 1)}
REDUCED = {
    "tiny": TINY,
    "switches": dataclasses.replace(TINY, generation=3, router_depth=4, switches=True),
    "teardown": dataclasses.replace(TINY, colors=11, teardown=True, color_swap=True),
}


@functools.cache
def design(arch, length, asserts):
    return export_verilog(Chain(arch, length), asserts=asserts)


def run(modules, arch, length, asserts=True, **options):
    names = ",".join(f"{__package__}.{module}" for module in modules)
    return run_on_chain(design(arch, length, asserts), names, arch, length, **options)


@pytest.mark.parametrize("chain", ["wse2", slow("wide")])
def test_routes_and_timing_along_a_chain(chain):
    assert run(["timing", "routes", "soak"], *CHAINS[chain])


@pytest.mark.parametrize("chain", ["wse2", *map(slow, ("wide", "wse3", "small"))])
def test_switches_and_commands(chain):
    assert run(["switches", "control", "chaos"], *CHAINS[chain])


@pytest.mark.parametrize("name", ["tiny", slow("switches"), slow("teardown")])
def test_a_router_ignores_what_it_lacks_and_keeps_every_other_rule(name):
    assert run(["chaos"], REDUCED[name], 1)


@pytest.mark.slow
def test_asleep_and_no_undefined_bit_under_icarus():
    """The checkers' registers are no part of the router, and do not sleep."""
    assert run(["sleep"], DEEP, 1, asserts=False, simulator="icarus", debug=True)
