"""Who gets the banks: tensor beats first, then one load, store or host access, then the fetch."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.core import ADDRESS_BITS
from waferlab.firmware.wse.trace import ACCESS, DATAPATH_STAGES
from waferlab.hdl.lib.component import Component, Interface, struct
from waferlab.hdl.lib.crossbar import BankPort, Crossbar
from waferlab.hdl.lib.logic import any_of, is_below, named, ones_in, select
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.riscv.ports import DataPort, FetchPort
from waferlab.hdl.wse.address_map import banking, in_cache, in_sram
from waferlab.hdl.wse.cache import PORTS, Cache
from waferlab.hdl.wse.register_bus import RegisterAccess

PATIENCE = 4  # cycles in a row that a scalar access may lose before tensor beats give way


class TensorMemoryPort(wiring.Signature):
    """The tensor engine's three bank ports, in order of priority.

    `unwritten` holds the windows of results that are yet to reach `dest`. `reserved` keeps scalar
    accesses out altogether, and `give_way` asks the engine to start no beat.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                **{name: Out(BankPort(banking(arch))) for name in ("dest", "src1", "src0")},
                "unwritten": Out(banking(arch).window).array(DATAPATH_STAGES - 1),
                "reserved": Out(1),
                "give_way": In(1),
            }
        )


class MemorySystem(Component):
    """SRAM from 0, the cache, and whatever answers on `registers` elsewhere.

    `banks_used` and `core_waits` (for a bank) leave out the host.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch, self._banking = arch, banking(arch)
        sram = SramPort(rows=arch.bank_rows, word_bytes=arch.word_bytes)
        super().__init__(
            {
                "tensor": In(TensorMemoryPort(arch)),
                "core": In(DataPort(ADDRESS_BITS)),
                "host": In(DataPort(ADDRESS_BITS)),
                "fetch": In(FetchPort(ADDRESS_BITS)),
                "core_stalled": In(1),
                "code_end": In(16),
                "registers": Out(RegisterAccess()),
                "banks": Out(sram).array(arch.banks),
                "access": Out(struct(ACCESS)),
                "banks_used": Out(4),
                "core_waits": Out(1),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # The core and the host read a word at most, and so do the sources of two lanes.
        short = (1, 2, 3, 4) if self._arch.lanes == self._banking.word_halves else (3, 4)
        crossbar = Crossbar(self._banking, ports=5, writers=(0, 3), short=short)
        m.submodules.crossbar = crossbar
        m.submodules.cache = cache = Cache(self._arch)
        *cached_ports, fetch = crossbar.ports
        for ours, theirs in zip(cache.banked, cached_ports, strict=True):
            wiring.connect(m, ours, theirs)
        for name, port in zip(PORTS[:-1], cache.ports[:-1], strict=True):
            wiring.connect(m, wiring.flipped(getattr(self.tensor, name)), port)
        for outer, inner in zip(self.banks, crossbar.banks, strict=True):
            wiring.connect(m, wiring.flipped(outer), inner)

        *tensor_ports, scalar = cache.ports
        bank_taken = named(m, "bank_taken", self._collides(scalar, tensor_ports))
        scalar_lost = self._serve_scalar(m, scalar, bank_taken | cache.scalar_must_wait)
        address = self.fetch.address
        fetch_lost = self.fetch.valid & ~self.fetch.ready & ~self.core_stalled
        tensor_words = (port.window[h].used & port.go for port in tensor_ports for h in range(2))
        core_word = self.core.valid & scalar.go & in_sram(self._arch, self.core.address)
        fetched = self._banking.from_word(address, 0b11)[: self._banking.word_halves]
        m.d.comb += [
            *self._banking.cover(fetch.window, address, fetched),
            self.fetch.ready.eq(~self._collides(fetch, cache.ports)),
            fetch.go.eq(self.fetch.valid & self.fetch.ready & in_sram(self._arch, address)),
            self.fetch.data.eq(self._word_read(m, "fetch", fetch, address)),
            self.banks_used.eq(ones_in(Cat(*tensor_words, core_word, fetch.go))),
            self.core_waits.eq(self.core.valid & bank_taken | fetch_lost),
        ]

        losses = Signal(range(PATIENCE + 1))
        with m.If(scalar_lost | fetch_lost):
            m.d.sync += losses.eq(losses + ~self.tensor.give_way)
        with m.Else():
            m.d.sync += losses.eq(0)
        m.d.comb += [self.tensor.give_way.eq(losses == PATIENCE), self.asleep.eq(losses == 0)]
        m.d.sync += Assert(losses <= PATIENCE, "the count of lost cycles has passed its limit")
        return m

    def _collides(self, port: Interface[BankPort], earlier: list[Interface[BankPort]]) -> Value:
        return any_of(self._banking.collide(port.window, other.window) for other in earlier)

    def _word_read(self, m: Module, name: str, port: Interface[BankPort], address: Value) -> Value:
        position = Signal(self._banking.offset_bits - 1, name=f"{name}_position")
        with m.If(port.go):
            m.d.sync += position.eq(address[2:])
        return port.read_data.word_select(position, 32)  # type: ignore[no-any-return]

    def _serve_scalar(self, m: Module, port: Interface[BankPort], port_taken: Value) -> Value:
        """The core goes before the host. Returns whether the access has to wait."""
        core, host, registers, banks = self.core, self.host, self.registers, self._banking
        address, size, write, data = (
            named(m, name, Mux(core.valid, getattr(core, name), getattr(host, name)))
            for name in ("address", "size", "write", "write_data")
        )
        valid = named(m, "valid", core.valid | host.valid)
        banked = named(m, "in_sram", in_sram(self._arch, address))
        in_memory = named(m, "in_memory", banked | in_cache(self._arch, address))
        overwrites_code = core.valid & write & is_below(address, self.code_end)
        no_register = ~registers.allowed | (size != 1)
        error = named(m, "error", Mux(in_memory, overwrites_code, no_register))
        awaits_result = any_of(banks.overlap(port.window, w) for w in self.tensor.unwritten)
        blocked = port_taken | awaits_result | self.tensor.reserved
        lost = named(m, "lost", valid & in_memory & blocked)

        halves = banks.from_word(address, Mux(valid, Cat(1, size[1]), 0))
        lanes = select(size, [0b0001, 0b0011, 0b1111])
        first_byte = address[: banks.offset_bits + 1]
        value = named(m, "value", (data >> Cat(Const(0, 3), address[:2]))[:32])
        m.d.comb += [
            # An aligned access never reaches a second word.
            *banks.cover(port.window, address, halves[: banks.word_halves], banked=banked),
            port.go.eq(valid & in_memory & ~lost & ~overwrites_code),
            port.write.eq(Mux(write, lanes << first_byte, 0)),
            port.write_data.eq(data.replicate(banks.window_bytes // 4)),
            registers.valid.eq(valid & (size == 1)),
            registers.host.eq(~core.valid),
            registers.address.eq(address),
            registers.write.eq(write),
            registers.write_data.eq(data.word_select(address[1], 16)),
            core.ready.eq(~lost),
            core.error.eq(error),
            host.ready.eq(~core.valid & ~lost),
            host.error.eq(~core.valid & error),
        ]

        from_register = Signal()
        register_value = Signal(16)
        with m.If(valid):
            m.d.sync += [from_register.eq(~in_memory), register_value.eq(registers.read_data)]
        from_memory = self._word_read(m, "scalar", port, address)
        read_data = named(
            m, "read_data", Mux(from_register, register_value.replicate(2), from_memory)
        )
        m.d.comb += [
            core.read_data.eq(read_data),
            host.read_data.eq(read_data),
            self.access.valid.eq(valid & Mux(error, ~core.valid, ~lost)),
            self.access.host.eq(~core.valid),
            self.access.write.eq(write),
            self.access.size.eq(size),
            self.access.address.eq(address),
            self.access.value.eq(
                Mux(write, value & select(size, [0xFF, 0xFFFF, 0xFFFF_FFFF]), registers.read_data)
            ),
        ]
        return lost
