import signal

import numpy as np
import pytest

from tests.cosim.wse.cluster.plans import cluster, echo, inputs
from waferlab.cosim.run.failures import CycleLimit, Faulted, Stalled
from waferlab.cosim.wse.cluster.wafer import Wafer
from waferlab.firmware import WSE2, InputError
from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.firmware import Source

PLACE = (
    "on wafer 1 of 2, in step 3 of the plan's 4 (Load), "
    "the forward pass of twice, echo at echo.py:7"
)


def spoil(compiled, write):
    """Have the third step start with other commands, in the last column of the last wafer."""
    sound, column = compiled.encoded[2], Column(WSE2)
    write(column)

    def spoilt(streamed):
        *others, last = sound(streamed)
        words = [*last.words[:-1], np.concatenate([column.words(), last.words[-1]])]
        return [*others, last._replace(words=words)]

    compiled.encoded[2] = spoilt
    return compiled


def fault(column):
    column.fill(Walk(WSE2.sram_bytes + 4096, (2,)), 0)


def stall(column):
    column.transfer("mov32", Walk(WSE2.sram_bytes - 64, (2,)), Source.WEST)


@pytest.mark.parametrize(
    ("write", "kind", "detail"),
    [(fault, Faulted, "BAD_ADDRESS"), (stall, Stalled, "waits to receive color 1")],
)
def test_a_failure_names_its_wafer_and_its_layer(write, kind, detail, tmp_path, monkeypatch):
    monkeypatch.setenv("WAFERLAB_STATISTICS", str(tmp_path / "figures.json"))
    with cluster(2, {"threads": 2}) as machine:
        machine.run(machine.compile(echo(2)), inputs())
        compiled = spoil(machine.compile(echo(2)), write)
        with pytest.raises(kind, match=detail) as failure:
            machine.run(compiled, inputs())
        assert str(failure.value).split("\n")[1] == PLACE
        with pytest.raises(InputError, match="stopped in the middle of a step"):
            machine.run(compiled, inputs())
    assert not [*tmp_path.iterdir()]


def test_the_limit_is_on_the_cycles_of_one_run():
    with cluster(1, {"max_cycles": 30_000}) as machine:
        for _ in range(2):
            machine.run(machine.compile(echo()), inputs())
    with cluster(1, {"max_cycles": 9_000}) as machine, pytest.raises(CycleLimit, match="9,000"):
        machine.run(machine.compile(echo()), inputs())


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupt_says_where_the_wafers_were(threads, monkeypatch):
    advance = Wafer.advance

    async def interrupted(wafer, order):
        if order.cycles.start > 15_000 and not sent:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)
        return await advance(wafer, order)

    sent = []
    monkeypatch.setattr(Wafer, "advance", interrupted)
    with cluster(2, {"threads": threads}) as machine, pytest.raises(KeyboardInterrupt) as interrupt:
        machine.run(machine.compile(echo(2)), inputs())
    place, pes = interrupt.value.__notes__
    assert place.startswith("it was on wafer 0 of 2, in step 3")
    assert "pe.s" in pes
