"""The scalar core: fetch, decode, execute and write-back."""

from typing import Any

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.rv32 import RD, REGISTERS, RS1, RS2, RS3
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.checks import ExecuteChecker
from waferlab.hdl.riscv.decoder import Decoder, Unit, operand_value
from waferlab.hdl.riscv.execute import Execute
from waferlab.hdl.riscv.fetch import Fetcher
from waferlab.hdl.riscv.lanes import from_lanes
from waferlab.hdl.riscv.ports import (
    DataPort,
    FetchPort,
    fault_layout,
    optional_ports,
    retire_layout,
    start_layout,
)
from waferlab.hdl.riscv.register_file import WRITEBACK, RegisterFile


class Core(Component):
    """One instruction a cycle, the first two cycles after `start_valid`.

    A jump, a taken branch and the use of the load just before each cost one more cycle.

    `start_valid` is pulsed only while `idle`; it writes the argument to a0. The task runs until
    the extension says `stop`, which, like reset, writes `stack_top` to sp. `writeback` shows each
    write a cycle after its cause.

    During `stall` the instruction in execute does not retire, fault or make a request. The core
    has no halted state: after a `fault` or a refusal, `stall` must stay high from the next cycle.

    Code lies below `code_end`, a multiple of 4, and sp may not move below `stack_limit`. Left
    undriven, they allow everything.

    `pc` is that of the instruction in execute, or else of the last one there. `asleep` says that
    no state changes in this cycle, as while the extension makes an instruction wait. No request
    depends on a port's `ready`, `error` or `refuse`.
    """

    def __init__(self, config: CoreConfig) -> None:
        self.config = config
        bits = config.address_bits
        super().__init__(
            {
                "start_valid": In(1),
                "start": In(start_layout(bits)),
                "idle": Out(1),
                "fetch": Out(FetchPort(bits)),
                "data": Out(DataPort(bits)),
                **optional_ports(config),
                "stall": In(1),
                "code_end": In(bits, init=(1 << bits) - 4),
                "stack_limit": In(bits),
                "fault": Out(fault_layout(bits)),
                "retire": Out(retire_layout(bits)),
                "writeback": Out(WRITEBACK),
                "pc": Out(bits),
                "asleep": Out(1),
            }
        )
        self._stack_top = config.stack_top & 0xFFFF_FFFF
        self._fetcher = Fetcher(bits)
        self._decoder = Decoder(config)
        self._registers = RegisterFile(
            read_ports=3 if config.fpu else 2, wipes=config.wipes, reset_value=self._stack_top
        )
        self._execute = Execute(config)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.fetcher = fetcher = self._fetcher
        m.submodules.decoder = self._decoder
        m.submodules.registers = self._registers
        m.submodules.execute = execute = self._execute
        wiring.connect(m, fetcher.port, wiring.flipped(self.fetch))
        for port in ("data", *optional_ports(self.config)):
            wiring.connect(m, getattr(execute, port), wiring.flipped(getattr(self, port)))

        occupied = Signal()  # execute holds an instruction
        writes = Signal()  # and it has a destination other than x0
        loads = Signal()  # which comes from memory
        m.d.comb += [
            loads.eq(writes & (execute.control.unit == Unit.MEMORY)),
            writes.eq(occupied & execute.control.writes & operand_value(execute.word, RD).any()),
        ]

        waits_for_load = self._add_decode(m, writes, loads)
        stopping, resets_stack = self._add_stop(m)
        self._add_writeback(m, writes, loads, resets_stack)

        offered = fetcher.valid & ~waits_for_load & ~execute.jump & ~stopping
        m.d.sync += occupied.eq(fetcher.take | occupied & ~execute.retires)
        m.d.comb += [
            fetcher.code_end.eq(self.code_end),
            fetcher.start.eq(self.start_valid),
            fetcher.entry.eq(self.start.pc),
            fetcher.jump.eq(execute.jump),
            fetcher.target.eq(execute.target),
            fetcher.target_allowed.eq(execute.target_allowed),
            fetcher.take.eq(offered & (~occupied | execute.retires)),
            execute.valid.eq(occupied & ~self.stall),
            execute.next_pc.eq(fetcher.pc),  # decode is always one instruction further on
            execute.code_end.eq(self.code_end),
            execute.stack_limit.eq(self.stack_limit),
            self.idle.eq(fetcher.idle),
            self.fault.eq(execute.fault),
            self.retire.valid.eq(execute.retires),
            self.retire.pc.eq(execute.pc),
            self.retire.instruction.eq(execute.word),
            self.pc.eq(execute.pc),
            self.asleep.eq(
                fetcher.asleep
                & (occupied | ~fetcher.valid)
                & execute.asleep
                & ~self.writeback.valid
            ),
        ]
        self._add_checks(m, occupied)
        return m

    def _add_checks(self, m: Module, occupied: Signal) -> None:
        halts = self.fault.valid
        acts = self.retire.valid | self.fault.valid | self.data.valid
        asks = acts
        if self.config.extension is not None:
            halts |= self.extension.valid & self.extension.refuse
            asks |= self.extension.valid
        m.d.sync += [
            Assert(~(self.stall & asks), "an instruction goes on during a stall"),
            Assert(~(self.idle & occupied), "an instruction is left over from a task"),
            Assert(~(self.asleep & (acts | self.fetch.valid)), "the core works while asleep"),
        ]
        m.submodules.checker = ExecuteChecker(
            self._execute, occupied=occupied, halts=halts, stall=self.stall
        )

    def _add_stop(self, m: Module) -> tuple[Value, Value]:
        """Returns whether the task ends unless refused, and when write-back is to take sp."""
        if self.config.extension is None:
            return Const(0), Const(0)
        port = self.extension
        executes = port.valid & port.ready if self.config.extension_waits else port.valid
        stopping = named(m, "stopping", executes & port.stop)
        m.d.comb += self._fetcher.stop.eq(stopping & ~port.refuse)
        # If no instruction has rd, write-back need not wait for `stop`.
        return stopping, stopping if self.config.extension_returns else executes

    def _add_decode(self, m: Module, writes: Signal, loads: Signal) -> Signal:
        """Loads execute's inputs on `take`, and returns whether an operand is still in memory."""
        fetcher, decoder = self._fetcher, self._decoder
        registers, execute = self._registers, self._execute
        word, sources = fetcher.word, decoder.sources

        # A store's data go to c, which leaves b for its offset. Bit 6 of the opcode tells it from
        # a fused multiply-add sooner than the decoder would. Without an FPU, c is always rs2.
        rs1, rs2, rs3 = (operand_value(word, each) for each in (RS1, RS2, RS3))
        selects = (rs1, rs2, Mux(word[6], rs3, rs2)) if self.config.fpu else (rs1, rs2)
        pending = [Signal(name=f"pending_{name}") for name in "abc"[: len(selects)]]
        for port, select in enumerate(selects):
            m.d.comb += [
                registers.select[port].eq(select),
                pending[port].eq(
                    writes & (registers.select[port] == operand_value(execute.word, RD))
                ),
            ]
        m.d.comb += decoder.word.eq(word)

        # Execute's result comes last of all, so it passes through one multiplexer only. Without
        # the FPU's late result there is time for two, and b shares that of c.
        a = Mux(sources.pc, fetcher.pc, 0) | Mux(sources.rs1, registers.value[0], 0)
        c = named(m, "last_operand", Mux(pending[-1], execute.result, registers.value[-1]))
        if self.config.fpu:
            b = Mux(sources.immediate, decoder.immediate, registers.value[1])
            b = Mux(pending[1] & ~sources.immediate, execute.result, b)
        else:
            b = Mux(sources.immediate, decoder.immediate, c)
        with m.If(fetcher.take):
            m.d.sync += [
                execute.pc.eq(fetcher.pc),
                execute.word.eq(word),
                execute.past_end.eq(fetcher.past_end),
                execute.legal.eq(decoder.legal),
                execute.control.eq(decoder.control),
                execute.a.eq(Mux(pending[0] & sources.rs1, execute.result, a)),
                execute.b.eq(b ^ Mux(decoder.control.subtract, 0xFFFF_FFFF, 0)),
                execute.c.eq(c),
            ]

        waits_for_load = Signal()
        needed = pending[0] & sources.rs1 | pending[1] & sources.rs2 | pending[-1] & sources.rs3
        m.d.comb += waits_for_load.eq(loads & needed & ~fetcher.past_end)
        return waits_for_load

    def _add_writeback(self, m: Module, writes: Signal, loads: Signal, resets_stack: Value) -> None:
        execute = self._execute
        valid = Signal(init=1, name="write_valid")
        register = Signal(5, init=REGISTERS["sp"], name="write_register")
        value = Signal(32, init=self._stack_top, name="write_value")
        loaded = Signal()
        load_funct3 = Signal(3)
        load_offset = Signal(2)

        # An instruction that waits for the extension must change nothing, so that the core sleeps.
        waits = self.config.extension is not None and self.config.extension_waits
        executing = execute.valid & ~execute.asleep if waits else execute.valid

        m.d.sync += valid.eq(self.start_valid | self._fetcher.stop | execute.retires & writes)
        with m.If(resets_stack):  # first, so that it can share the flip-flops' reset
            m.d.sync += [register.eq(REGISTERS["sp"]), value.eq(self._stack_top), loaded.eq(0)]
        with m.Elif(self.start_valid):
            m.d.sync += [register.eq(REGISTERS["a0"]), value.eq(self.start.argument), loaded.eq(0)]
        with m.Elif(executing):
            m.d.sync += [
                register.eq(operand_value(execute.word, RD)),
                value.eq(execute.result),
                loaded.eq(loads),
                load_funct3.eq(execute.word[12:15]),
                load_offset.eq(self.data.address),
            ]

        from_memory = from_lanes(m, self.data.read_data, load_offset, load_funct3, loads=loaded)
        m.d.comb += [
            self.writeback.valid.eq(valid),
            self.writeback.register.eq(register),
            self.writeback.value.eq(value | from_memory),
            self._registers.write.eq(self.writeback),
        ]
