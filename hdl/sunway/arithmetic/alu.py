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
_PORTS = wiring.Signature(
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
        super().__init__(_PORTS)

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
        same = named(m, "same", x == y)
        below = named(m, "below", (x < y) ^ self.signed & (x[-1] ^ y[-1]))
        # Floats are in the order of their encodings, but the negative ones run backwards.
        less = named(m, "less", below ^ self.floating & x[-1] & y[-1] & ~same)
        x_nan, y_nan = self.floating & p.nan, self.floating & q.nan
        unordered = named(m, "unordered", x_nan | y_nan)
        equal = named(m, "equal", ~unordered & (same | self.floating & p.zero & q.zero))
        extreme = Mux(y_nan | ~x_nan & (less == (op == Op.MIN)), x, y)
        distance = named(m, "distance", y[:6] & select(self.size, [(8 << n) - 1 for n in SIZES]))
        fill = (self.signed & x[-1]).replicate(64)

        def with_sign(sign: Value) -> Value:
            return Mux(single, Cat(x[:31], sign), Cat(x[:63], sign))

        results = {
            (Op.COPY,): x,
            (Op.ADD,): x + y,
            (Op.SUBTRACT,): x - y,
            (Op.AND,): x & y,
            (Op.OR,): x | y,
            (Op.XOR,): x ^ y,
            (Op.LEFT,): x << distance,
            (Op.RIGHT,): (x ^ fill) >> distance ^ fill,
            (Op.EQUAL, Op.UNEQUAL): equal == (op == Op.EQUAL),
            (Op.LESS, Op.AT_MOST): Mux(equal, op == Op.AT_MOST, less & ~unordered),
            (Op.MIN, Op.MAX): Mux(x_nan & y_nan, Mux(single, F32.nan, F64.nan), extreme),
            (Op.SIGN, Op.OPPOSITE_SIGN, Op.XOR_SIGN): with_sign(
                y[-1] ^ Mux(op == Op.XOR_SIGN, x[-1], op == Op.OPPOSITE_SIGN)
            ),
            (Op.CLASS,): _class(p),
        }
        with m.Switch(op):
            for ops, result in results.items():
                with m.Case(*ops):
                    m.d.comb += self.result.eq(result)
        quiet = op.matches(Op.EQUAL, Op.UNEQUAL, Op.MIN, Op.MAX) & (signals(p) | signals(q))
        m.d.comb += self.invalid.eq(unordered & (quiet | op.matches(Op.LESS, Op.AT_MOST)))
        return m


def _class(number: Number) -> Value:
    leading = number.significand[-1]
    ranks = [number.zero, ~leading & ~number.zero, leading & ~number.infinite]
    ranks.append(number.infinite & ~number.nan)
    negative = (number.sign & each for each in reversed(ranks))
    positive = (~number.sign & each for each in ranks)
    return Cat(*negative, *positive, signals(number), number.nan & ~signals(number))


ALU = Block("sunway_alu", _PORTS, Alu, combinational=True)
