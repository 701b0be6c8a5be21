"""The toy's device, on Amaranth's own simulator, and the toy as the tools see it."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
from amaranth.sim import Simulator

from toy_machine.firmware import CORE, TRACE, Arch, width_of
from toy_machine.hdl import Row, Tile
from waferlab.cosim.machine import Machine
from waferlab.cosim.record.trace import TraceDecoder
from waferlab.cosim.record.transactions import Network
from waferlab.cosim.record.waves import Waves
from waferlab.cosim.run.failures import CycleLimit, Stalled
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.run.ranges import FOREVER
from waferlab.firmware.errors import RunError


class Device(AbstractContextManager):
    backend, lockstep, checked = "amaranth", False, 0

    def __init__(self, program, options):
        options.refuse_all_but("the toy", "seed", "max_cycles", "waves", "window")
        self._program, self._options = program, options
        self.warnings, self.cycles, self._instructions = [], 0, 0
        decoder = TraceDecoder(TRACE, CORE.instructions, {"toy_width": program.width})
        decoder.line = lambda _pe, pc: program.image.lines.get(pc)
        pes = [(x, 0) for x in range(program.width)]
        self._waves = options.waves and Waves(decoder, pes, options.window or range(FOREVER))

    def __exit__(self, *_):
        if self._waves and self.cycles:
            self._waves.save(self._options.waves, self.cycles)

    def event_totals(self):
        return {"instructions": self._instructions}

    def launch(self, symbol, array):
        """Give each core its row of `array`, run them to their ends, and return what it became."""
        row, image = Row(self._program.arch, self._program.width), self._program.image
        first, result = image.symbols[symbol].address // 4, np.zeros_like(array)

        async def host(context):
            for x, tile in enumerate(row.tiles):
                for at, word in enumerate(np.frombuffer(image.data, "<u4").tolist()):
                    context.set(tile.words[at], word)
                for at, word in enumerate(array[x].tolist(), first):
                    context.set(tile.words[at], word)
            context.set(row.start, 1)
            await context.tick()
            context.set(row.start, 0)
            while not context.get(row.idle.all()):
                self._observe([context.get(tile.trace.as_value()) for tile in row.tiles])
                await context.tick()
            for x, at in np.ndindex(result.shape):
                result[x, at] = context.get(row.tiles[x].words[first + at].as_signed())

        simulator = Simulator(row)
        simulator.add_clock(1e-8)
        simulator.add_testbench(host)
        simulator.run()
        return result

    def _observe(self, words):
        for x, word in enumerate(words):
            self._instructions += TRACE.unpack(word).retire & 1
            if self._waves:
                self._waves.take(self.cycles, (x, 0), word)
            if TRACE.unpack(word).faulted:
                raise RunError(f"PE ({x}, 0) faulted")
        if all(TRACE.unpack(word).asleep for word in words):
            raise Stalled(f"every core is asleep in cycle {self.cycles}")
        if self.cycles == self._options.max_cycles:
            raise CycleLimit(f"the program was still running after {self.cycles} cycles")
        self.cycles += 1


class Toy(Machine):
    name, presets, network = "toy", (Arch(),), Network(mark="toy_width")
    kernels = Path(__file__).with_name("kernels")

    def device(self, program, **options):
        return Device(program, RunOptions(**options))

    def tile(self, arch):
        return Tile(arch)

    def mesh(self, arch, size):
        return Row(arch, width_of(*size))
