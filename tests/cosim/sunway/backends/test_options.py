"""A changed CPE, and the signals that waves are made from."""

import numpy as np
import pytest

from tests.cosim.sunway.backends.programs import S2, run_out, start
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.options import Options
from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import Core, Floorplan
from waferlab.hdl.sunway.cpe import Cpe


class StoppedClock(Cpe):
    def elaborate(self, platform):
        m = super().elaborate(platform)
        m.d.comb += self._core.cycle.eq(77)
        return m


class Sink:
    """Wants the CPE in column 1 of the second group's only row."""

    sampled = np.array([[False, False], [False, True]])
    window = range(2, 1000)

    def __init__(self):
        self.running, self.traced = {}, []

    def __call__(self, traces):
        word = trace.CPE.unpack(traces.cores.get(Core(1, 1), 0)).core
        self.traced += [traces.cycle] * trace.CORE.unpack(word).running

    def name_signals(self, signals):
        self.place = {tuple(path): first for path, first, _ in signals}["tile", "core", "running"]

    def sample(self, cycle, states):
        self.running[cycle] = int(states[0, self.place])


@pytest.mark.slow
def test_a_changed_cpe_runs_and_its_wires_are_sampled():
    options, sink = Options(tile=StoppedClock, threads=1), Sink()
    with open_backend(Floorplan(SMALL, 2, 1, 2), options, [sink]) as chip:
        start(chip, "fork work, 2\n do join, 2\n stop\n work: csrr s2, CYCLE\n stop", groups=[1])
        cycles = run_out(chip)
        assert chip.states([Core(1, 1)])[Core(1, 1)].registers[S2] == 77
    assert [*sink.running] == [*range(2, cycles)]
    assert [cycle for cycle, running in sink.running.items() if running] == sink.traced != []
