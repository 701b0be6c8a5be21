"""What runs inside the simulator: the bench of a `Chip`, and the test that serves calls to it."""

from collections.abc import Mapping, Sequence
from typing import Any

import cocotb
import numpy as np

from waferlab.cosim.rtl.backdoor import Backdoor
from waferlab.cosim.rtl.clocked import ClockedChip
from waferlab.cosim.rtl.dram import Channel
from waferlab.cosim.rtl.engine.hosted import Stretch, Words
from waferlab.cosim.rtl.remote import serve_calls
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.tiles import SRAM_WORDS
from waferlab.hdl.sunway.chip import port_of, sram_name
from waferlab.hdl.sunway.parts import CONTROLLER, KINDS, MEMORIES, Part, parts


@cocotb.test()
async def serve(dut: Any) -> None:
    await serve_calls(lambda settings, _: ChipBench(dut, *settings))


class ChipBench:
    """As a `Simulator`."""

    def __init__(self, dut: Any, floorplan: Floorplan, traced: bool) -> None:
        self._dut, self._traced, self._parts = dut, traced, [*parts(floorplan)]
        self._hosts = {part: port_of(floorplan, part, "host") for part in self._parts}
        self._traces = {part: port_of(floorplan, part, "trace") for part in self._parts}
        size = floorplan.arch.memory_bytes
        self._drams = [Channel(dut, f"drams__{group}", size) for group in range(floorplan.groups)]
        self._srams: dict[tuple[Part, int], Backdoor] = {}
        self._chip = ClockedChip(dut, self._drams)
        self._cycle = self._slept = 0

    async def poke(self, parts: Sequence[Part], memory: int, address: int, data: bytes) -> None:
        await self._chip.reset()
        for part in parts:
            self._memory(part, memory).write(address, np.frombuffer(data, np.uint8))

    async def peek(self, part: Part, memory: int, address: int, size: int) -> bytes:
        await self._chip.reset()
        return self._memory(part, memory).read(address, size).tobytes()

    async def advance(self, cycles: int, pulses: Mapping[tuple[Part, str], int]) -> Stretch:
        chip, first, done, is_alert = self._chip, self._cycle, 0, False
        await chip.reset()
        chip.pin("slept").drive(self._slept)
        shown = [chip.pin(self._hosts[part] + face.removeprefix("host")) for part, face in pulses]
        for pin, value in zip(shown, pulses.values(), strict=True):
            pin.drive(value)
        await chip.settle()
        traces = []
        while done < cycles and not is_alert and (awake := chip.pin("awake").read()):
            if self._traced:
                traces.append(self._words(awake))
            await chip.tick([] if done else shown)
            done, is_alert = done + 1, bool(chip.pin("alert").read())
        for pin in shown:
            pin.drive(0)
        self._cycle += done
        alerts = self._alerts() if is_alert else []
        return Stretch(first, done, done < cycles and not is_alert, alerts, traces)

    async def skip(self, cycles: int) -> None:
        self._cycle += cycles
        self._slept += cycles

    async def ask(self, part: Part, words: Sequence[int]) -> list[int]:
        return await self._chip.ask(self._hosts[part], words)

    def _memory(self, part: Part, memory: int) -> Backdoor | Channel:
        if part.kind == CONTROLLER:
            return self._drams[int(part.key)]
        if (part, memory) not in self._srams:
            path = part.name, sram_name(MEMORIES[part.kind][memory]), SRAM_WORDS
            self._srams[part, memory] = Backdoor(self._dut, [path], WORD_BYTES)
        return self._srams[part, memory]

    def _words(self, awake: int) -> Words:
        words: Words = [{} for _ in KINDS]
        for part in (part for at, part in enumerate(self._parts) if awake >> at & 1):
            words[KINDS.index(part.kind)][part.key] = self._chip.pin(self._traces[part]).read()
        return words

    def _alerts(self) -> list[tuple[Part, int]]:
        cores = (part for part in self._parts if part.kind != CONTROLLER)
        shown = ((part, self._chip.pin(f"{self._hosts[part]}__alert").read()) for part in cores)
        return [(part, alert) for part, alert in shown if alert]
