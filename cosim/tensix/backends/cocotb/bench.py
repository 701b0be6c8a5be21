"""What runs inside the simulator: the bench of a `Chip`, and the test that serves calls to it."""

from collections.abc import Sequence
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import Timer

from waferlab.cosim.rtl.backdoor import Backdoor
from waferlab.cosim.rtl.remote import serve_calls
from waferlab.cosim.rtl.signals import Pin
from waferlab.cosim.tensix.backend import Memory, Progress, Traces
from waferlab.cosim.tensix.backends.cocotb.dram import Channel
from waferlab.cosim.tensix.backends.rtl import Pulses
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix import trace
from waferlab.firmware.tensix.cores import WORD_BYTES
from waferlab.firmware.tensix.floorplan import Floorplan, Place
from waferlab.hdl.tensix.chip import SRAM_WORDS, sram_name
from waferlab.hdl.tensix.parts import DRAM, KINDS, ROUTER, WORKER, Part, parts

_CYCLE_PS = 10_000


@cocotb.test()
async def serve(dut: Any) -> None:
    await serve_calls(lambda settings, _: ChipBench(dut, *settings))


class ChipBench:
    """As a `Simulator`. Between calls the clock stands still, before the edge that ends a cycle."""

    def __init__(self, dut: Any, floorplan: Floorplan, traced: bool) -> None:
        self._dut, self._arch, self._traced = dut, floorplan.arch, traced
        self._parts = [*parts(floorplan)]
        # A part's index in the chip's arrays of ports.
        self._index = {
            part: index
            for kind in KINDS
            for index, part in enumerate(each for each in self._parts if each.kind == kind)
        }
        self._pins: dict[str, Pin] = {}
        self._memories: dict[Memory, Backdoor] = {}
        self._channels = [
            Channel(dut, f"channels__{bank}", self._arch.dram_bytes)
            for bank in range(self._arch.banks)
        ]
        self._cycle: int | None = None
        self._late_ps = 0

    async def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        await self._reset()
        for memory in memories:
            self._memory(memory).write(address, np.frombuffer(data, np.uint8))

    async def peek(self, memory: Memory, address: int, size: int) -> bytes:
        await self._reset()
        return self._memory(memory).read(address, size).tobytes()

    async def advance(self, cycles: int, pulses: Pulses) -> tuple[Progress, list[Traces]]:
        first, traces, done = await self._reset(), [], 0
        shown = [
            (self._host(pe, name), mask)
            for pe, masks in pulses.items()
            for name, mask in zip(("start", "resume"), masks, strict=True)
        ]
        for pin, mask in shown:
            pin.drive(mask)
        await self._settle()
        while done < cycles and (awake := self._pin("awake").read()):
            if self._traced:
                traces.append(self._traces(first + done, awake))
            await self._tick([] if done else [pin for pin, _ in shown])
            done += 1
        for pin, _ in shown:
            pin.drive(0)
        self._cycle = first + done
        busy, halted = (bool(self._pin(name).read()) for name in ("busy", "halted"))
        return Progress(done, done < cycles, busy, halted), traces

    async def ask(self, pe: PE, words: Sequence[int]) -> list[int]:
        await self._reset()
        answers = []
        for word in (*words, 0):
            self._host(pe, "select").drive(word)
            await self._settle()
            answers.append(self._host(pe, "status").read())
        return answers[:-1]

    async def link_flits(self) -> dict[tuple[Place, int, int], int]:
        await self._reset()
        return {
            (part.key[0], part.key[1], leg): count
            for part, index in self._index.items()
            if part.kind == ROUTER
            for leg, count in enumerate(divmod(self._pin(f"flits__{index}").read(), 1 << 32)[::-1])
        }

    def _pin(self, name: str) -> Pin:
        if name not in self._pins:
            self._pins[name] = Pin(self._dut, name)
        return self._pins[name]

    def _host(self, pe: PE, name: str) -> Pin:
        return self._pin(f"host__{self._index[Part(WORKER, pe)]}__{name}")

    def _memory(self, memory: Memory) -> Backdoor | Channel:
        if not isinstance(memory.owner, tuple):
            return self._channels[memory.owner]
        if memory not in self._memories:
            if memory.core is None:
                srams = [sram_name("banks", bank) for bank in range(self._arch.l1_banks)]
            else:
                srams = [sram_name(memory.kind, memory.core)]
            paths = [(Part(WORKER, memory.owner).name, sram, SRAM_WORDS) for sram in srams]
            word_bytes = WORD_BYTES if memory.core is None else 4
            self._memories[memory] = Backdoor(self._dut, paths, word_bytes)
        return self._memories[memory]

    def _traces(self, cycle: int, awake: int) -> Traces:
        words: dict[str, dict[Any, int]] = {kind: {} for kind in KINDS}
        routers, bits = self._pin("router_traces").read(), trace.ROUTER.width
        for part in (part for at, part in enumerate(self._parts) if awake >> at & 1):
            if part.kind == ROUTER:
                word = (routers >> bits * self._index[part]) % (1 << bits)
            else:
                word = self._pin(f"{part.kind}_traces__{self._index[part]}").read()
            words[part.kind][part.key] = word
        return Traces(cycle, words[WORKER], words[DRAM], words[ROUTER])

    async def _reset(self) -> int:
        """Unless that has been done. Returns the present cycle.

        Reset and the cycle in which the cores come to rest share 10 ns, so that in the simulator's
        waves cycle 0 starts where it does for any machine.
        """
        if self._cycle is None:
            for clock, reset in ((0, 1), (1, 1), (0, 0), (0, 0)):
                self._pin("clk").drive(clock)
                self._pin("rst").drive(reset)
                await Timer(_CYCLE_PS // 4, "ps")
            await self._tick([])
            self._cycle = 0
        return self._cycle

    async def _settle(self) -> None:
        await Timer(1, "ps")
        self._late_ps += 1

    async def _tick(self, pulses: Sequence[Pin]) -> None:
        accessing = self._pin("accessing").read()
        channels = [each for bank, each in enumerate(self._channels) if accessing >> bank & 1]
        for channel in channels:
            channel.access()
        self._pin("clk").drive(1)
        saved = min(self._late_ps, _CYCLE_PS // 2 - 1)  # catch up, so that waves keep their time
        self._late_ps -= saved
        await Timer(_CYCLE_PS // 2 - saved, "ps")
        self._pin("clk").drive(0)
        for channel in channels:
            channel.answer()
        for pin in pulses:
            pin.drive(0)
        await Timer(_CYCLE_PS // 2, "ps")
