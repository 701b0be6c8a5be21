"""Decodes the register addresses, from the register table."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import REGISTERS, Access
from waferlab.hdl.lib.component import Component, Interface
from waferlab.hdl.lib.logic import any_of, named, select
from waferlab.hdl.wse.ports import RegisterPort

_PAGE_BITS = 10  # the registers share the rest of their addresses
_PAGE = 1 << _PAGE_BITS


class RegisterAccess(wiring.Signature):
    """One 16-bit access, done within the cycle.

    `allowed` says that a register is at `address` and, for a write, that this writer may write it.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "host": Out(1),
                "address": Out(16),
                "write": Out(1),
                "write_data": Out(16),
                "allowed": In(1),
                "read_data": In(16),
            }
        )


def show(m: Module, port: Interface[RegisterPort], value: Value) -> None:
    """Let a port read `value`, low half first."""
    index_bits = max(1, ceil_log2(-(-len(value) // 16)))
    m.d.comb += port.read_data.eq(value.word_select(port.index[:index_bits], 16))


def stored(m: Module, port: Interface[RegisterPort], name: str, width: int) -> Signal:
    """A plain register of up to 32 bits behind a port."""
    value = Signal(width, name=name)
    show(m, port, value)
    with m.If(port.write):
        m.d.sync += value.word_select(port.index[0], 16).eq(port.write_data)
    return value


def stored_array(m: Module, port: Interface[RegisterPort], words: Any) -> None:
    """Keep `words` behind a port, one at each index."""
    m.d.comb += port.read_data.eq(select(port.index, list(words)))
    for index, word in enumerate(words):
        with m.If(port.write & (port.index == index)):
            m.d.sync += word.eq(port.write_data)


class RegisterBus(Component):
    """Steers `access` to a port named after each register: `routes`, `code_end` and so on."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        ports = {register.name.lower(): Out(RegisterPort()) for register in REGISTERS}
        super().__init__({"access": In(RegisterAccess()), **ports})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        access = self.access
        allowed, values = [], []
        page = min(register.address for register in REGISTERS) >> _PAGE_BITS
        selected = named(m, "selected", access.valid & (access.address[_PAGE_BITS:] == page))
        for register in REGISTERS:
            port, count = getattr(self, register.name.lower()), register.count(self._arch)
            if not count:
                continue
            low = 1 + ceil_log2(count)
            assert register.address % (1 << low) == 0, f"{register.name} is not aligned to its size"
            index = access.address[1:low]
            hit = selected & (access.address[low:_PAGE_BITS] == register.address % _PAGE >> low)
            if count & count - 1:
                hit &= index.matches(*range(count))  # cheaper than a comparator's carry chain
            hit = named(m, f"at_{register.name.lower()}", hit)
            may_write = {Access.ANYONE: 1, Access.HOST: access.host, Access.NOBODY: 0}[
                register.writer
            ]
            m.d.comb += [
                port.index.eq(index),
                port.write.eq(hit & access.write & may_write),
                port.write_data.eq(access.write_data),
            ]
            allowed.append(hit & (~access.write | may_write))
            values.append(Mux(hit, port.read_data, 0))
        m.d.comb += [access.allowed.eq(any_of(allowed)), access.read_data.eq(any_of(values))]
        return m
