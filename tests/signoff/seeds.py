"""Random programs as tests, for coverage and for mutants."""

import pytest

from waferlab.cosim.wse.fuzzing import run_random
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware import WSE2
from waferlab.firmware.wse.random_programs import random_program


@pytest.mark.parametrize("seed", range(30))
def test_in_lockstep(seed):
    assert run_random(random_program(WSE2, 2, 2, seed), DeviceOptions(lockstep=True)).checked
