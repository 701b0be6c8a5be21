"""What runs inside the simulator: the bench of a `Chip`, and the test that serves calls to it."""

from collections.abc import Sequence
from typing import Any

import cocotb
import numpy as np

from waferlab.cosim.rtl.backdoor import Backdoor
from waferlab.cosim.rtl.clocked import ClockedChip
from waferlab.cosim.rtl.dram import Channel
from waferlab.cosim.rtl.remote import serve_calls
from waferlab.cosim.tensix.backend import Memory, Progress, Traces
from waferlab.cosim.tensix.backends.rtl import Pulses
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix import trace
from waferlab.firmware.tensix.cores import WORD_BYTES
from waferlab.firmware.tensix.floorplan import Floorplan, Place
from waferlab.hdl.lib.tiles import SRAM_WORDS
from waferlab.hdl.tensix.chip import sram_name
from waferlab.hdl.tensix.parts import DRAM, KINDS, ROUTER, WORKER, Part, parts


@cocotb.test()
async def serve(dut: Any) -> None:
    await serve_calls(lambda settings, _: ChipBench(dut, *settings))


class ChipBench:
    """As a `Simulator`."""

    def __init__(self, dut: Any, floorplan: Floorplan, traced: bool) -> None:
        self._dut, self._arch, self._traced = dut, floorplan.arch, traced
        self._parts = [*parts(floorplan)]
        # A part's index in the chip's arrays of ports.
        self._index = {
            part: index
            for kind in KINDS
            for index, part in enumerate(each for each in self._parts if each.kind == kind)
        }
        self._memories: dict[Memory, Backdoor] = {}
        self._channels = [
            Channel(dut, f"channels__{bank}", self._arch.dram_bytes)
            for bank in range(self._arch.banks)
        ]
        self._chip, self._cycle = ClockedChip(dut, self._channels), 0

    async def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        await self._chip.reset()
        for memory in memories:
            self._memory(memory).write(address, np.frombuffer(data, np.uint8))

    async def peek(self, memory: Memory, address: int, size: int) -> bytes:
        await self._chip.reset()
        return self._memory(memory).read(address, size).tobytes()

    async def advance(self, cycles: int, pulses: Pulses) -> tuple[Progress, list[Traces]]:
        await self._chip.reset()
        first, traces, done = self._cycle, [], 0
        shown = [
            (self._chip.pin(f"{self._host(pe)}__{name}"), mask)
            for pe, masks in pulses.items()
            for name, mask in zip(("start", "resume"), masks, strict=True)
        ]
        for pin, mask in shown:
            pin.drive(mask)
        await self._chip.settle()
        while done < cycles and (awake := self._chip.pin("awake").read()):
            if self._traced:
                traces.append(self._traces(first + done, awake))
            await self._chip.tick([] if done else [pin for pin, _ in shown])
            done += 1
        for pin, _ in shown:
            pin.drive(0)
        self._cycle = first + done
        busy, halted = (bool(self._chip.pin(name).read()) for name in ("busy", "halted"))
        return Progress(done, done < cycles, busy, halted), traces

    async def ask(self, pe: PE, words: Sequence[int]) -> list[int]:
        return await self._chip.ask(self._host(pe), words)

    async def link_flits(self) -> dict[tuple[Place, int, int], int]:
        await self._chip.reset()
        return {
            (part.key[0], part.key[1], leg): count
            for part, index in self._index.items()
            if part.kind == ROUTER
            for leg, count in enumerate(
                divmod(self._chip.pin(f"flits__{index}").read(), 1 << 32)[::-1]
            )
        }

    def _host(self, pe: PE) -> str:
        return f"host__{self._index[Part(WORKER, pe)]}"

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
        routers, bits = self._chip.pin("router_traces").read(), trace.ROUTER.width
        for part in (part for at, part in enumerate(self._parts) if awake >> at & 1):
            if part.kind == ROUTER:
                word = (routers >> bits * self._index[part]) % (1 << bits)
            else:
                word = self._chip.pin(f"{part.kind}_traces__{self._index[part]}").read()
            words[part.kind][part.key] = word
        return Traces(cycle, words[WORKER], words[DRAM], words[ROUTER])
