"""The operations on one element that need no multiplier and no rounding."""

import enum
from typing import Any

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F32, F64
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.number import Number, unpack
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.sunway.arithmetic.decoding import Controls, Entry
from waferlab.hdl.sunway.arithmetic.elements import SIZES, extended
from waferlab.hdl.sunway.arithmetic.numbers import signals


class Op(enum.IntEnum):
    """Of x and y, which are b and a unless the instruction `reverses` them."""

    COPY = 0
    ADD = enum.auto()
    SUBTRACT = enum.auto()
    AND = enum.auto()
    OR = enum.auto()
    XOR = enum.auto()
    LEFT = enum.auto()
    RIGHT = enum.auto()
    EQUAL = enum.auto()
    UNEQUAL = enum.auto()
    LESS = enum.auto()
    AT_MOST = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()
    SIGN = enum.auto()
    OPPOSITE_SIGN = enum.auto()
    XOR_SIGN = enum.auto()
    CLASS = enum.auto()


_STEMS = {
    Op.COPY: "fmv vzext vsext",
    Op.ADD: "vadd vwadd vwaddu vredsum",
    Op.SUBTRACT: "vsub vrsub vwsub vwsubu",
    Op.AND: "vand vredand",
    Op.OR: "vor vredor",
    Op.XOR: "vxor vredxor",
    Op.LEFT: "vsll",
    Op.RIGHT: "vsrl vsra vnsrl vnsra",
    Op.EQUAL: "vmseq vmfeq feq",
    Op.UNEQUAL: "vmsne vmfne",
    Op.LESS: "vmslt vmsltu vmsgt vmsgtu vmflt vmfgt flt",
    Op.AT_MOST: "vmsle vmsleu vmfle vmfge fle",
    Op.MIN: "vmin vminu vredmin vredminu vfmin vfredmin fmin",
    Op.MAX: "vmax vmaxu vredmax vredmaxu vfmax vfredmax fmax",
    Op.SIGN: "vfsgnj fsgnj",
    Op.OPPOSITE_SIGN: "vfsgnjn fsgnjn",
    Op.XOR_SIGN: "vfsgnjx fsgnjx",
    Op.CLASS: "fclass",
}
_OPS = {stem: op for op, stems in _STEMS.items() for stem in stems.split()}
_REVERSED = "vrsub", "vmsgt", "vmsgtu", "vmfgt", "vmfge"


def is_signed(entry: Entry) -> bool:
    return not entry.stem.endswith(("u", "srl", "zext"))


def alu_controls(entry: Entry) -> Controls | None:
    extracts = entry.stem in ("vmv", "vfmv") and not entry.has("vd")
    op = Op.COPY if extracts else _OPS.get(entry.stem)
    if op is None:
        return None
    return {
        "op": op,
        "signed": is_signed(entry),
        "floating": entry.floating if op else False,
        "reverses": entry.stem in _REVERSED or entry.has("fs2"),
    }


CONTROLS = "op", "signed", "floating", "reverses"


def _ports() -> wiring.Signature:
    return wiring.Signature(
        {
            "op": In(range(len(Op))),
            **{name: In(1) for name in CONTROLS[1:]},
            "size": In(2),
            **{name: In(64) for name in "ab"},
            "result": Out(64),
            "invalid": Out(1),
        }
    )


class Alu(Component):
    """A comparison gives 0 or 1, and a copy is extended. Other results may have rubbish on top."""

    def __init__(self) -> None:
        super().__init__(_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        op, single = self.op, named(m, "single", ~self.size[0])
        x, y = (
            extended(m, name, named(m, f"raw_{name}", value), self.size, self.signed)
            for name, value in (
                ("x", Mux(self.reverses, self.a, self.b)),
                ("y", Mux(self.reverses, self.b, self.a)),
            )
        )
        p, q = (unpack(m, name, each, (F64, F32), single) for name, each in (("p", x), ("q", y)))
        ordered, invalid = self._order(m, x, y, p, q)
        distance = named(m, "distance", y[:6] & select(self.size, [(8 << n) - 1 for n in SIZES]))
        fill = (self.signed & x[-1]).replicate(64)
        sign = y[-1] ^ Mux(op == Op.XOR_SIGN, x[-1], op == Op.OPPOSITE_SIGN)
        signed = Mux(single, Cat(x[:31], sign), Cat(x[:63], sign))

        # Operations that share logic share a case, so that the engine can skip all of it.
        results = {
            (Op.ADD, Op.SUBTRACT): Mux(op == Op.ADD, x + y, x - y),
            (Op.AND, Op.OR, Op.XOR): Mux(op == Op.AND, x & y, Mux(op == Op.OR, x | y, x ^ y)),
            (Op.LEFT, Op.RIGHT): Mux(op == Op.LEFT, x << distance, (x ^ fill) >> distance ^ fill),
            (Op.SIGN, Op.OPPOSITE_SIGN, Op.XOR_SIGN): signed,
            (Op.CLASS,): Mux(self.floating, _class(p), 0),
        }
        m.d.comb += self.result.eq(x)
        with m.Switch(op):
            for ops, result in results.items():
                with m.Case(*ops):
                    m.d.comb += self.result.eq(result)
            with m.Case(Op.EQUAL, Op.UNEQUAL, Op.LESS, Op.AT_MOST, Op.MIN, Op.MAX):
                m.d.comb += [self.result.eq(ordered), self.invalid.eq(invalid)]
        return m

    def _order(self, m: Module, x: Value, y: Value, p: Number, q: Number) -> tuple[Value, Value]:
        """A comparison, a minimum or a maximum, and whether it is invalid."""
        op, floating = self.op, self.floating
        same = named(m, "same", x == y)
        below = named(m, "below", (x < y) ^ self.signed & (x[-1] ^ y[-1]))
        # Floats are in the order of their encodings, but the negative ones run backwards.
        less = named(m, "less", below ^ floating & x[-1] & y[-1] & ~same)
        x_nan, y_nan = floating & p.nan, floating & q.nan
        unordered = named(m, "unordered", x_nan | y_nan)
        equal = named(m, "equal", ~unordered & (same | floating & p.zero & q.zero))
        extreme = Mux(y_nan | ~x_nan & (less == (op == Op.MIN)), x, y)
        extreme = Mux(x_nan & y_nan, Mux(self.size[0], F64.nan, F32.nan), extreme)
        ranks = named(m, "ranks", op.matches(Op.LESS, Op.AT_MOST))
        ranked = Mux(equal, op == Op.AT_MOST, less & ~unordered)
        truth = Mux(ranks, ranked, equal == (op == Op.EQUAL))
        invalid = unordered & (ranks | signals(p) | signals(q))
        return Mux(op.matches(Op.MIN, Op.MAX), extreme, truth), invalid


def _class(number: Number) -> Value:
    leading = number.significand[-1]
    ranks = [number.zero, ~leading & ~number.zero, leading & ~number.infinite]
    ranks.append(number.infinite & ~number.nan)
    negative = (number.sign & each for each in reversed(ranks))
    positive = (~number.sign & each for each in ranks)
    return Cat(*negative, *positive, signals(number), number.nan & ~signals(number))


ALU = Block("sunway_alu", _ports(), Alu, combinational=True)
