"""The address generator of one operand."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import doubled, named, reading, thermometer
from waferlab.hdl.wse.address_map import banking, in_cache, in_last_word, in_sram
from waferlab.hdl.wse.tensor.context import Place, cursor_layout, is_stored, operand_layout


def halfwords(elements: Value, single: Value) -> Value:
    """A mask of elements, as a mask of halfwords."""
    return Mux(single, doubled(elements[: len(elements) // 2]), elements)


class AddressGenerator(Component):
    """Says which elements a beat at `cursor` may have, and where it leaves the operand.

    `widest`, `allows` and `taken` have a bit for each element, from the first. `window` depends on
    `widest` and not on `taken`, which comes late in the cycle and is zero if no element moves.
    """

    def __init__(self, arch: Arch, role: str) -> None:
        self._arch = arch
        super().__init__(
            {
                "operand": In(operand_layout(arch, role)),
                "cursor": In(cursor_layout(arch)),
                "widest": In(arch.lanes),
                "window": Out(banking(arch).window),
                "allows": Out(arch.lanes),
                "outside": Out(1),  # the first element is not wholly in memory
                "taken": In(arch.lanes),
                "next": Out(cursor_layout(arch)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        operand, address = self.operand, self.cursor.address
        allows = Mux(operand.contiguous, self._cover(m), -1)
        if not len(operand.loops):
            m.d.comb += [self.allows.eq(allows), self.next.address.eq(address + self._distance())]
            return m
        # The sums do not wait for `taken`: they start from the first element, not from the last.
        ring = operand.loops[0]
        onward = named(m, "onward", (address + operand.stride)[:16])
        straight = Mux(operand.ring & (onward == ring.step), ring.count & 0xFFFE, onward)
        first = self._unless_still(straight, address)
        if self._arch.loops:
            in_loop, turns, step = self._count_loops(m)
            turned = named(m, "turned", (address + Mux(operand.single, step << 2, step << 1))[:16])
            allows, first = allows & in_loop, Mux(turns, turned, first)
        others = Mux(operand.contiguous, self._bytes(self.taken[1:]), 0)
        m.d.comb += [self.allows.eq(allows), self.next.address.eq(first + others)]
        return m

    def _bytes(self, elements: Value) -> Value:
        count = reading(elements)
        return Mux(self.operand.single, count << 2, count << 1)

    def _unless_still(self, moved: Value, still: Any) -> Value:
        """Only a DSR that is saved asks where an operand is after a turn without elements."""
        return Mux(self.taken[0], moved, still) if self._arch.saving else moved

    def _distance(self) -> Value:
        """How far a beat goes, when there are neither loops nor rings."""
        operand, bits = self.operand, (2 * self._arch.lanes).bit_length()
        # The stride of a contiguous operand is one element, so its high bits are zero already.
        low = Mux(operand.contiguous, self._bytes(self.taken), operand.stride)[:bits]
        return self._unless_still(Cat(low, operand.stride[bits:]), 0)

    def _cover(self, m: Module) -> Value:
        """Returns the neighbouring elements that the window holds."""
        arch, banks = self._arch, banking(self._arch)
        operand, address = self.operand, self.cursor.address
        cached = named(m, "cached", in_cache(arch, address))
        word = Const(-1, banks.word_halves).as_unsigned()
        exist = named(m, "exist", Cat(word, Mux(in_last_word(arch, address), 0, word)))
        ahead = exist >> address[1 : banks.offset_bits]
        fits = named(m, "fits", Mux(operand.single, ahead[1::2], ahead))
        elements = Mux(operand.contiguous, self.widest, 1)
        wanted = Mux(is_stored(operand), halfwords(elements, operand.single), 0)
        halves = named(m, "halves", banks.from_word(address, wanted) & exist)
        m.d.comb += [
            *banks.cover(self.window, address, halves, banked=~cached),
            self.outside.eq(is_stored(operand) & ~((in_sram(arch, address) | cached) & fits[0])),
        ]
        return fits

    def _count_loops(self, m: Module) -> tuple[Value, Value, Value]:
        """Returns the elements left in loop 1, whether it turns, and the step if it does."""
        operand, cursor = self.operand, self.cursor
        looping = (operand.place == Place.MEMORY) & (operand.ring == 0) & cursor.left[0].any()
        loops = named(m, "loops", looping)
        in_loop = named(
            m, "in_loop", Mux(loops, thermometer(cursor.left[0], self._arch.lanes + 1), -1)
        )
        turns = named(m, "turns", (self.taken & ~in_loop[1:]).any())
        counts = [Mux(loops, reading(self.taken), 0)]
        turning: list[Value] = [turns]
        step, would_turn = operand.loops[0].step, Value.cast(1)
        for number, (loop, left) in enumerate(zip(operand.loops, cursor.left, strict=True)):
            if number:
                counts.append(turning[-1] & left.any())
                would_turn = named(m, f"loop{number + 1}_ending", would_turn & (left == 1))
                turning.append(turns & would_turn)
                step = Mux(would_turn, loop.step, step)
            m.d.comb += self.next.left[number].eq(Mux(turning[-1], loop.count, left - counts[-1]))
        return in_loop, turns, step
