"""What the parts of the unit are given, and how they take registers apart and put them together.

An element of `size` has `8 << size` bits.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component, Interface
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import doubled, named, select

LANES = 4
SIZES = range(4)


class Job(wiring.Signature):
    """An instruction that is taken in this cycle, if `valid`.

    A scalar one looks like a vector one with a single active element. Its floats are unboxed, and
    if it has only one operand, that is `b`.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "instruction": Out(32),
                "file": Out(2),  # of the result
                "sew": Out(2),
                "vl": Out(6),
                "vlmax": Out(6),
                "mode": Out(3),  # of rounding
                "active": Out(WORD_BYTES),  # the elements that are below vl, and not masked off
                "scalar": Out(64),  # or the immediate. If there is one, `a` is made of it
                **{name: Out(WORD_BITS) for name in "abc"},
            }
        )


def held(m: Module, job: Interface[Job], *names: str) -> dict[str, Signal]:
    """Registers that keep some members of the last job."""
    return {name: registered(m, f"held_{name}", getattr(job, name), job.valid) for name in names}


def destination(instruction: Value) -> Value:
    return instruction[7:12]


def words(value: Value, bits: int) -> list[Value]:
    return [value[at : at + bits] for at in range(0, len(value), bits)]


def splat(value: Value, size: Value) -> Value:
    """64 bits, filled with copies of the element at the bottom of `value`."""
    return select(size, [value[: 8 << each].replicate(8 >> each) for each in SIZES])


def extended(m: Module, name: str, value: Value, size: Value, signed: Value) -> Signal:
    """The element at the bottom of `value`, in 64 bits."""
    tops = [value[(8 << each) - 1] for each in SIZES]
    fill = named(m, f"{name}_fill", signed & select(size, tops))
    forms = [Cat(value[: 8 << each], fill.replicate(64 - (8 << each))) for each in SIZES]
    return named(m, name, select(size, forms))


def boxed(value: Value, file: Value, single: Value) -> Value:
    """A result, with ones above it if it is an f32 for a scalar register."""
    return Cat(value[:32], Mux(single & (file == File.FLOAT), 0xFFFF_FFFF, value[32:64]))


def lane_operand(word: Value, half: Value, lane: int, single: Value) -> Value:
    """An element of a word, or a narrow one of half a word, which has rubbish above it."""
    own = words(word, 64)[lane]
    return Cat(Mux(single, words(half, 32)[lane], own[:32]), own[32:])


def from_lanes(
    old: Value, results: Sequence[Value], active: Sequence[Value], single: Value, upper: Value
) -> Value:
    """A register with new elements from the active lanes. Narrow ones go to one of its halves."""

    def merge(olds: Value, bits: int) -> Value:
        parts = zip(active, results, words(olds, bits), strict=True)
        return Cat(Mux(enable, new[:bits], kept) for enable, new, kept in parts)

    low, high = words(old, WORD_BITS // 2)
    narrow = Mux(upper, Cat(low, merge(high, 32)), Cat(merge(low, 32), high))
    return Mux(single, narrow, merge(old, 64))


def _merger_ports() -> wiring.Signature:
    ports = {"old": In(WORD_BITS), "new": In(WORD_BITS), "chosen": In(WORD_BYTES), "size": In(2)}
    return wiring.Signature({**ports, "merged": Out(WORD_BITS)})


class _Merger(Component):
    def __init__(self) -> None:
        super().__init__(_merger_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()

        def merge(bits: int) -> Value:
            """For elements of that many bits, or of twice as many."""
            count = WORD_BITS // bits
            pairs = doubled(self.chosen[: count // 2])
            chosen = [Mux(self.size[0], pairs[at], self.chosen[at]) for at in range(count)]
            return Cat(map(Mux, chosen, words(self.new, bits), words(self.old, bits)))

        m.d.comb += self.merged.eq(Mux(self.size[1], merge(32), merge(8)))
        return m


_MERGER = Block("sunway_merger", _merger_ports(), _Merger, combinational=True)


def merged(m: Module, name: str, old: Value, new: Value, chosen: Value, size: Value) -> Value:
    """`old`, with the chosen elements of `new`."""
    result: Value = use(m, name, _MERGER, old=old, new=new, chosen=chosen, size=size).merged
    return result


def use(m: Module, name: str, block: Block, **inputs: Any) -> Component:
    """Adds a copy of a block, with those inputs."""
    m.submodules[name] = copy = block.copy()
    m.d.comb += [getattr(copy, port).eq(value) for port, value in inputs.items()]
    return copy
