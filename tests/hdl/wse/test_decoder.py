# amaranth: UnusedElaboratable=no
import random

import pytest
from amaranth.sim import Simulator

from waferlab.firmware.wse.arch import TINY, Arch
from waferlab.firmware.wse.core import core_config
from waferlab.firmware.wse.instructions import extension, instruction_set
from waferlab.hdl.riscv.decoder import Decoder, Unit


@pytest.mark.parametrize("arch", [Arch(dsrs=(16, 14, 5)), TINY], ids=["full", "tiny"])
def test_decoder_follows_the_table_at_and_beside_every_encoding(arch):
    table, added = instruction_set(arch), set(extension(arch))
    decoder = Decoder(core_config(arch))
    generator = random.Random(0)

    def words():
        yield from (instruction.match for instruction in instruction_set(Arch(generation=3)))
        for instruction in table:
            samples = [
                instruction.match | generator.getrandbits(32) & ~instruction.mask for _ in range(12)
            ]
            yield from samples
            legal = next(filter(table.decode, samples), instruction.match)
            yield from (legal ^ 1 << bit for bit in range(32) if instruction.mask >> bit & 1)

    async def bench(context):
        for word in words():
            context.set(decoder.word, word)
            instruction = table.decode(word)
            assert context.get(decoder.legal) == (instruction is not None), hex(word)
            if instruction:
                sources, control = context.get(decoder.sources), context.get(decoder.control)
                actual = {
                    "rs1": sources.rs1,
                    "rs2": sources.rs2,
                    "rs3": sources.rs3,
                    "rd": control.writes,
                }
                assert actual == {name: name in instruction.fields(word) for name in actual}
                assert (control.unit == Unit.EXTENSION) == (instruction in added)

    simulator = Simulator(decoder)
    simulator.add_testbench(bench)
    simulator.run()
