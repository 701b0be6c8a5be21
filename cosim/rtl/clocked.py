"""The part of a chip's bench that knows no machine: its pins, its clock, and its DRAM's ports."""

from collections.abc import Iterable, Sequence
from typing import Any

from cocotb.triggers import Timer

from waferlab.cosim.rtl.dram import Channel
from waferlab.cosim.rtl.signals import Pin

_CYCLE_PS = 10_000


class ClockedChip:
    """Between calls the clock stands still, before the edge that ends a cycle.

    The design has the output `accessing`, with a bit for each of the `channels` that is enabled.
    """

    def __init__(self, dut: Any, channels: Sequence[Channel]) -> None:
        self._dut, self._channels = dut, channels
        self._pins: dict[str, Pin] = {}
        self._is_reset = False
        self._late_ps = 0

    def pin(self, name: str) -> Pin:
        if name not in self._pins:
            self._pins[name] = Pin(self._dut, name)
        return self._pins[name]

    async def reset(self) -> None:
        """Unless that has been done.

        Reset and the cycle in which the cores come to rest share 10 ns, so that in the simulator's
        waves cycle 0 starts where it does for any machine.
        """
        if not self._is_reset:
            for clock, reset in ((0, 1), (1, 1), (0, 0), (0, 0)):
                self.pin("clk").drive(clock)
                self.pin("rst").drive(reset)
                await Timer(_CYCLE_PS // 4, "ps")
            await self.tick([])
            self._is_reset = True

    async def settle(self) -> None:
        await Timer(1, "ps")
        self._late_ps += 1

    async def tick(self, pulses: Iterable[Pin]) -> None:
        """The `pulses` fall after the edge."""
        accessing = self.pin("accessing").read()
        channels = [each for at, each in enumerate(self._channels) if accessing >> at & 1]
        for channel in channels:
            channel.access()
        self.pin("clk").drive(1)
        saved = min(self._late_ps, _CYCLE_PS // 2 - 1)  # catch up, so that waves keep their time
        self._late_ps -= saved
        await Timer(_CYCLE_PS // 2 - saved, "ps")
        self.pin("clk").drive(0)
        for channel in channels:
            channel.answer()
        for pin in pulses:
            pin.drive(0)
        await Timer(_CYCLE_PS // 2, "ps")

    async def ask(self, host: str, words: Sequence[int]) -> list[int]:
        """What the port `host` shows as its `status`, for each of those as its `select`."""
        await self.reset()
        answers = []
        for word in (*words, 0):
            self.pin(f"{host}__select").drive(word)
            await self.settle()
            answers.append(self.pin(f"{host}__status").read())
        return answers[:-1]
