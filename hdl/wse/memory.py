"""Who gets the banks: tensor beats first, then one load, store or host access, then the fetch."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.trace import ACCESS, DATAPATH_STAGES
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.crossbar import Banking, BankPort, Crossbar
from waferlab.hdl.lib.logic import any_of, named, select
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.riscv.ports import DataPort, FetchPort
from waferlab.hdl.wse.register_bus import RegisterAccess

PATIENCE = 4  # cycles in a row that a scalar access may lose before tensor beats give way


def banking(arch: Arch) -> Banking:
    return Banking(banks=arch.banks, rows=arch.bank_rows, word_bytes=arch.word_bytes)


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
    """The address map: SRAM from 0, and whatever answers on `registers` above it."""

    def __init__(self, arch: Arch) -> None:
        self._arch, self._banking = arch, banking(arch)
        sram = SramPort(rows=arch.bank_rows, word_bytes=arch.word_bytes)
        super().__init__(
            {
                "tensor": In(TensorMemoryPort(arch)),
                "core": In(DataPort()),
                "host": In(DataPort()),
                "fetch": In(FetchPort()),
                "core_stalled": In(1),
                "code_end": In(16),
                "registers": Out(RegisterAccess()),
                "banks": Out(sram).array(arch.banks),
                "access": Out(struct(ACCESS)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crossbar = crossbar = Crossbar(self._banking, ports=5, writers=(0, 3))
        *tensor_ports, scalar, fetch = crossbar.ports
        for ours, theirs in zip(("dest", "src1", "src0"), tensor_ports, strict=True):
            wiring.connect(m, wiring.flipped(getattr(self.tensor, ours)), theirs)
        for ours, theirs in zip(self.banks, crossbar.banks, strict=True):
            wiring.connect(m, wiring.flipped(ours), theirs)

        scalar_lost = self._serve_scalar(m, scalar, tensor_ports)
        m.d.comb += [
            *self._banking.cover(fetch.window, self.fetch.address, used=1),
            self.fetch.ready.eq(~self._collides(fetch, crossbar.ports[:-1])),
            fetch.go.eq(self.fetch.valid & self.fetch.ready & self._in_sram(self.fetch.address)),
            self.fetch.data.eq(self._word_read(m, "fetch", fetch, self.fetch.address)),
        ]

        losses = Signal(range(PATIENCE + 1))
        with m.If(scalar_lost | self.fetch.valid & ~self.fetch.ready & ~self.core_stalled):
            m.d.sync += losses.eq(losses + ~self.tensor.give_way)
        with m.Else():
            m.d.sync += losses.eq(0)
        m.d.comb += [self.tensor.give_way.eq(losses == PATIENCE), self.asleep.eq(losses == 0)]
        return m

    def _in_sram(self, address: Value) -> Value:
        return address < self._arch.sram_bytes

    def _collides(self, port: Any, earlier: list[Any]) -> Value:
        return any_of(self._banking.collide(port.window, other.window) for other in earlier)

    def _word_read(self, m: Module, name: str, port: Any, address: Value) -> Value:
        position = Signal(self._banking.offset_bits - 1, name=f"{name}_position")
        with m.If(port.go):
            m.d.sync += position.eq(address[2:])
        return port.read_data.word_select(position, 32)  # type: ignore[no-any-return]

    def _serve_scalar(self, m: Module, port: Any, tensor_ports: list[Any]) -> Value:
        """The core goes before the host. Returns whether the access lost its bank."""
        core, host, registers = self.core, self.host, self.registers
        address, size, write, data = (
            named(m, name, Mux(core.valid, getattr(core, name), getattr(host, name)))
            for name in ("address", "size", "write", "write_data")
        )
        valid = named(m, "valid", core.valid | host.valid)
        in_sram = named(m, "in_sram", self._in_sram(address))
        overwrites_code = core.valid & write & (address < self.code_end)
        error = named(m, "error", Mux(in_sram, overwrites_code, ~registers.allowed | (size != 1)))
        awaits_result = any_of(self._banking.overlap(port.window, w) for w in self.tensor.unwritten)
        blocked = self._collides(port, tensor_ports) | awaits_result | self.tensor.reserved
        lost = named(m, "lost", valid & in_sram & blocked)

        lanes = select(size, [0b0001, 0b0011, 0b1111])
        first_byte = address[: self._banking.offset_bits + 1]
        value = named(m, "value", (data >> Cat(Const(0, 3), address[:2]))[:32])
        m.d.comb += [
            *self._banking.cover(port.window, address, used=valid & in_sram),
            port.go.eq(valid & in_sram & ~lost & ~overwrites_code),
            port.write.eq(Mux(write, lanes << first_byte, 0)),
            port.write_data.eq(data.replicate(self._banking.window_bytes // 4)),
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

        from_register, register_value = Signal(), Signal(16)
        with m.If(valid):
            m.d.sync += [from_register.eq(~in_sram), register_value.eq(registers.read_data)]
        from_banks = self._word_read(m, "scalar", port, address)
        read_data = named(
            m, "read_data", Mux(from_register, register_value.replicate(2), from_banks)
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
