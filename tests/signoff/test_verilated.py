"""Coverage and mutation are long runs, so nothing else would notice that their harness broke."""

import pytest

from tests.signoff import netlist, verilated
from tests.signoff.parts import run_tests
from waferlab.firmware import SMALL

_TEST = """
from waferlab.cosim.wse.fuzzing import run_random
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware import SMALL
from waferlab.firmware.wse.random_programs import random_program

def test_seed():
    assert run_random(random_program(SMALL, 2, 2, 1), DeviceOptions(lockstep=True)).checked
"""


@pytest.mark.slow
def test_the_harness_runs_a_program_on_plain_verilog(tmp_path):
    (tmp_path / "test_seed.py").write_text(_TEST)
    tile = verilated.build(SMALL, netlist.verilog(SMALL))
    log = tmp_path / "log"
    results = run_tests(log, "-p", verilated.__name__, tmp_path, WAFERLAB_TILE=tile)
    assert results == (["test_seed"], []), log.read_text()
