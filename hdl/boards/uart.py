"""A serial line: eight data bits, no parity and one stop bit. A bit lasts `divisor` cycles."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import stream
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from waferlab.firmware.errors import InputError
from waferlab.hdl.lib.component import Component

_BITS = 10
_LEAST_DIVISOR = 4


def _checked(divisor: int) -> int:
    if divisor < _LEAST_DIVISOR:
        raise InputError(f"a bit must last at least {_LEAST_DIVISOR} cycles, not {divisor}")
    return divisor


class UartReceiver(Component):
    """`valid` lasts one cycle. A byte with no stop bit is dropped."""

    def __init__(self, divisor: int) -> None:
        self._divisor = _checked(divisor)
        super().__init__({"line": In(1, init=1), "valid": Out(1), "byte": Out(8)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line = Signal(init=1)
        m.submodules.synchronizer = FFSynchronizer(self.line, line, init=1)
        bits_left = Signal(range(_BITS + 1))
        wait = Signal(range(self._divisor))
        m.d.sync += [self.valid.eq(0), wait.eq(wait - 1)]
        with m.If(bits_left == 0):
            m.d.sync += wait.eq(self._divisor // 2 - 1)
            with m.If(~line):
                m.d.sync += bits_left.eq(_BITS)
        with m.Elif(wait == 0):
            m.d.sync += [wait.eq(self._divisor - 1), bits_left.eq(bits_left - 1)]
            with m.If(bits_left == 1):
                m.d.sync += self.valid.eq(line)
            with m.Elif((bits_left == _BITS) & line):  # only a glitch
                m.d.sync += bits_left.eq(0)
            with m.Else():
                m.d.sync += self.byte.eq(Cat(self.byte[1:], line))
        return m


class UartTransmitter(Component):
    def __init__(self, divisor: int) -> None:
        self._divisor = _checked(divisor)
        super().__init__({"i": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        later_bits = Signal(_BITS - 1)  # the highest 1 is the stop bit
        wait = Signal(range(self._divisor))
        with m.If(wait != 0):
            m.d.sync += wait.eq(wait - 1)
        with m.Elif(later_bits != 0):
            m.d.sync += [Cat(self.line, later_bits).eq(later_bits), wait.eq(self._divisor - 1)]
        with m.Else():
            m.d.comb += self.i.ready.eq(1)
            with m.If(self.i.valid):
                frame = Cat(Const(0, 1), self.i.payload, Const(1, 1))
                m.d.sync += [Cat(self.line, later_bits).eq(frame), wait.eq(self._divisor - 1)]
        return m
