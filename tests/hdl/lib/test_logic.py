"""Each idiom on every input, against the same in Python."""

from itertools import product

import pytest
from amaranth import Module, Signal

from tests.support.blocks import simulate
from waferlab.hdl.lib import logic

CHOICES = [9, 3, 14, 5, 7]
# The inputs' widths, the logic, and the reference, which gives None where any result will do.
IDIOMS = {
    "any_of": ([2, 3], lambda *each: logic.any_of(each), lambda a, b: a | b),
    "any_of nothing": ([], lambda: logic.any_of([]), lambda: 0),
    "at_most_one": ([5], logic.at_most_one, lambda bits: bits.bit_count() <= 1),
    "doubled": ([3], logic.doubled, lambda bits: 3 * int(f"{bits:b}", 4)),
    "is_below": ([3, 4], logic.is_below, lambda value, limit: value < limit),
    "ones_in": ([7], logic.ones_in, int.bit_count),
    "select": ([3], lambda at: logic.select(at, CHOICES), dict(enumerate(CHOICES)).get),
    "one_hot": (
        [3, 1],
        lambda at, enable: logic.one_hot(at, 5, enable),
        lambda at, enable: enable << at & 0b11111,
    ),
    "thermometer": ([5], lambda count: logic.thermometer(count, 6), lambda n: 2 ** min(n, 6) - 1),
    "reading": ([6], logic.reading, lambda bits: None if bits & bits + 1 else bits.bit_length()),
}
# These name their own signals, and so take the module.
WITH_MODULE = {
    "above_lowest": ([6], logic.above_lowest, lambda bits: (bits ^ -bits) & 63),
    "decoded": (
        [5, 1],
        lambda m, name, at, enable: logic.decoded(m, name, at, 19, enable),
        lambda at, enable: (enable << at) % (1 << 19),
    ),
}


@pytest.mark.parametrize("name", IDIOMS | WITH_MODULE)
def test_an_idiom(name):
    widths, build, reference = (IDIOMS | WITH_MODULE)[name]
    m, inputs = Module(), [Signal(width) for width in widths]
    context = (m, "idiom") if name in WITH_MODULE else ()
    result = logic.named(m, "result", build(*context, *inputs))

    async def bench(sim, dice):
        for values in product(*(range(1 << width) for width in widths)):
            for signal, value in zip(inputs, values, strict=True):
                sim.set(signal, value)
            assert reference(*values) in (None, sim.get(result)), values

    simulate(m, bench)
