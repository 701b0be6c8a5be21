"""Checks a tensor instruction and turns it into a thread's context."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.isa import OPCODE_MASK
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import (
    AUTO_THREAD,
    DSR_INDEX_BITS,
    OPERATION_FIELD,
    SCALAR_IS_SRC1,
    TENSOR,
    TENSOR_WITH_SCALAR,
    Wavelets,
    Zero,
)
from waferlab.firmware.wse.operations import tensor_operations
from waferlab.firmware.wse.registers import TRANSFORM_MASK_BITS, Fault
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.wse.decode import (
    REFUSAL,
    SELECTOR,
    Issue,
    gather,
    keyword_defaults,
    refuse_first,
)
from waferlab.hdl.wse.input_queues import bindings_layout
from waferlab.hdl.wse.tensor.context import (
    FIFO_OPERANDS,
    KEPT_SETTINGS,
    OPERANDS,
    SENDING_OPTIONS,
    SOURCES,
    Place,
    dsr_index_bits,
    launch_layout,
    needs_layout,
)
from waferlab.hdl.wse.tensor.dsrs import DsrLookup, dsr_layout
from waferlab.hdl.wse.tensor.fifos import FifoClaim
from waferlab.hdl.wse.tensor.operand import OperandDecoder
from waferlab.hdl.wse.tensor.prefixes import pending_layout

Checks = list[tuple[Any, Fault, Any]]

_OPCODE = SELECTOR & OPCODE_MASK


class Launcher(Component):
    """`attempt` is known early in the cycle; `launch` takes effect if it `launches`."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                **dict.fromkeys(OPERANDS, In(dsr_layout(arch))),
                "lookup": Out(DsrLookup(arch)),
                "pending": In(pending_layout(arch)),
                "index": In(16),
                **dict.fromkeys(("bf16", "length_mode"), In(1)),
                "transform_mask": In(TRANSFORM_MASK_BITS),
                "input_bindings": In(bindings_layout(arch.input_queues)),
                "output_bindings": In(bindings_layout(arch.output_queues)),
                "claims": Out(FifoClaim()).array(len(FIFO_OPERANDS)),
                "live": In(arch.threads),
                "in_use": In(needs_layout(arch)),
                "attempt": Out(1),
                "launches": Out(1),
                "launch": Out(launch_layout(arch)),
                "refusal": Out(REFUSAL),
            }
        )
        self._decoders = {name: OperandDecoder(arch, name) for name in OPERANDS}

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, plan = self.issue.instruction, self.launch.plan
        plain, with_scalar = (
            word & _OPCODE == opcode & _OPCODE for opcode in (TENSOR, TENSOR_WITH_SCALAR)
        )
        scalar_is_src1 = (word & SCALAR_IS_SRC1).any()
        traits = self._traits(m)
        src0, src1, dest = self._decoders.values()
        m.d.comb += [
            self.attempt.eq(self.issue.valid & (with_scalar | plain)),
            self.launches.eq(self.attempt & ~self.refusal.valid),
            plan.operation.eq(gather(word, OPERATION_FIELD.pieces)),
            plan.bf16.eq(self.bf16),
            plan.scalar.eq(self.issue.rs1),
            plan.pc.eq(self.issue.pc),
            src0.is_dsr.eq(traits.has_src0 & ~(with_scalar & ~scalar_is_src1)),
            src1.is_dsr.eq(~(with_scalar & scalar_is_src1)),
            dest.is_dsr.eq(1),
            plan.discards_data.eq(traits.discards_data & self._is("src1", Place.FABRIC)),
        ]
        self._length(m)
        checks = [*self._operands(m, traits), *self._thread(m), *self._needs(m)]
        refuse_first(m, self.refusal, checks, when=self.attempt)
        return m

    def _length(self, m: Module) -> None:
        launch = self.launch
        for name in reversed(OPERANDS):  # the last wins
            dsr = getattr(self, name)
            special = self.length_mode & (dsr.options.step == 0)
            endless = special & dsr.size.endless
            if self._arch.loops:
                endless &= ~(self._is(name, Place.MEMORY) & dsr.loop1.count.any() & (dsr.ring == 0))
            # If dest is passed over too, then its extent is the 0 that is wanted.
            gives = name == "dest" or self._decoders[name].is_dsr & (dsr.size.some | ~special)
            with m.If(gives):
                m.d.comb += [
                    self.lookup.extent_of.eq(dsr.number),
                    launch.empty.eq(~dsr.size.some),
                    launch.plan.endless.eq(endless),
                ]
        m.d.comb += launch.progress.left.eq(self.lookup.extent)

    def _traits(self, m: Module) -> Any:
        """What the table says of the operation. Each operand's flag is for 32-bit elements."""
        fields = dict.fromkeys((*OPERANDS, "has_src0", "discards_data"), 1) | {
            "widest": self._arch.lanes
        }
        layout = data.StructLayout(fields)
        traits: Any = Signal(layout)
        with m.Switch(gather(self.issue.instruction, OPERATION_FIELD.pieces)):
            for operation in tensor_operations(self._arch):
                values: Any = {name: getattr(operation, name).size == 4 for name in OPERANDS}
                values["has_src0"] = operation.function.has_src0
                values["discards_data"] = operation.discards_data
                values["widest"] = (1 << operation.width(self._arch)) - 1
                with m.Case(operation.code):
                    m.d.comb += traits.eq(layout.const(values))
        return traits

    def _is(self, name: str, place: Place) -> Any:
        return self._decoders[name].place == place

    def _operands(self, m: Module, traits: Any) -> Checks:
        plan, decoders = self.launch.plan, self._decoders
        options = self.dest.options
        with m.If(self._is("dest", Place.FABRIC)):
            m.d.comb += [plan.sending[each.name].eq(options[each.name]) for each in SENDING_OPTIONS]
        m.d.comb += [
            plan.queue.eq(decoders["dest"].queue),
            self.launch.color.eq(decoders["dest"].color),
        ]

        dsrs = {name: getattr(self, name) for name in OPERANDS}
        once = any_of(decoders[name].is_dsr & dsrs[name].options.step for name in OPERANDS)
        zeroes = self._is("dest", Place.FABRIC) & (options.zero != Zero.NONE)
        narrow = once | zeroes | any_of(each.narrow for each in decoders.values())
        wide = named(m, "wide", traits.widest[1] & ~narrow)
        packed = any_of(each.operand.wavelets == Wavelets.PACKED for each in decoders.values())
        m.d.comb += [
            plan.once.eq(once),
            plan.widest.eq(Mux(wide, Mux(packed, 3, traits.widest), 1)),
        ]
        for name, decoder in decoders.items():
            m.submodules[name] = decoder
            m.d.comb += [
                decoder.dsr.eq(dsrs[name]),
                decoder.single.eq(traits[name]),
                decoder.index.eq(self.index if self._arch.indexing else 0),
                decoder.transform_mask.eq(self.transform_mask),
                decoder.bindings.eq(
                    self.output_bindings if name == "dest" else self.input_bindings
                ),
                decoder.wide.eq(wide),
                plan[name].eq(decoder.operand),
                self.launch.progress[name].eq(decoder.cursor),
            ]
        clashes = self._clashes()
        return [
            (decoder.malformed | clashes.get(name, 0), Fault.BAD_DESCRIPTOR, self._detail(name))
            for name, decoder in decoders.items()
        ]

    def _detail(self, name: str) -> Any:
        """The number by which a program knows an operand's DSR."""
        number, bits = getattr(self, name).number, dsr_index_bits(self._arch)
        return number[bits:] << DSR_INDEX_BITS | number[:bits]

    def _clashes(self) -> dict[str, Any]:
        """The ways in which an operand can be at odds with an earlier one."""
        plan = self.launch.plan
        two_inputs = self._is("src0", Place.FABRIC) & self._is("src1", Place.FABRIC)
        zeroes_nothing = any_of(
            (plan.sending.zero == Zero[name.upper()]) & ~self._is(name, Place.MEMORY)
            for name in SOURCES
        )
        src0_saves, dest_saves = (
            plan[name].saves_cursor | plan[name].saves_extent for name in ("src0", "dest")
        )
        shares_port = self.dest.number[-2] & (self.dest.number != self.src0.number)
        return {
            "src1": two_inputs & (self._arch.generation == 3),
            "dest": zeroes_nothing | src0_saves & dest_saves & shares_port,
        }

    def _settings(self, m: Module) -> Any:
        """Gives the plan its settings. Returns whether there are any, and their thread."""
        plan, pending, lookup = self.launch.plan, self.pending, self.lookup
        threaded: Any = Signal.like(pending.threaded)
        settings: Any = Signal(plan.settings.shape(), init=keyword_defaults(KEPT_SETTINGS))
        m.d.comb += [plan.settings.eq(settings), lookup.settings_of.eq(self.src1.number)]
        for name in ("src1", "src0", "dest"):  # the last wins
            dsr = getattr(self, name)
            with m.If(self._decoders[name].is_dsr & dsr.threaded.armed):
                m.d.comb += [
                    threaded.eq(dsr.threaded),
                    lookup.settings_of.eq(dsr.number),
                    settings.eq(lookup.settings),
                ]
        with m.If(pending.threaded.armed):
            m.d.comb += [threaded.eq(pending.threaded), settings.eq(pending.settings)]
        return threaded

    def _thread(self, m: Module) -> Checks:
        arch, launch, decoders = self._arch, self.launch, self._decoders
        threaded = self._settings(m)
        automatic = Signal(4, init=AUTO_THREAD)
        for name in ("src1", "src0", "dest"):  # the last wins
            with m.If(self._is(name, Place.FABRIC)):
                m.d.comb += automatic.eq(decoders[name].queue)
        chosen = threaded.thread
        microthread = named(m, "microthread", Mux(chosen.all(), automatic, chosen))
        m.d.comb += launch.thread.eq(Mux(threaded.armed, microthread, arch.main_thread))
        for name, claim in zip(FIFO_OPERANDS, self.claims, strict=True):
            m.d.comb += [
                claim.fifo.eq(getattr(self, name).base),
                claim.takes.eq(self.launches & self._is(name, Place.FIFO)),
                claim.single.eq(decoders[name].single),
                claim.main.eq(~threaded.armed),
                decoders[name].ring.eq(claim.ring),
            ]
        may_wait = any_of(self._is(n, p) for n in OPERANDS for p in (Place.FABRIC, Place.FIFO))
        no_thread = ~may_wait | ~microthread.matches(*range(arch.microthreads))
        return [
            (threaded.armed & no_thread, Fault.BAD_THREAD, 0),
            (self.live.bit_select(launch.thread, 1), Fault.THREAD_IN_USE, microthread),
        ]

    def _needs(self, m: Module) -> Checks:
        arch, plan, needs, in_use = self._arch, self.launch.plan, self.launch.needs, self.in_use
        reads0, reads1 = (
            named(m, f"{name}_reads", one_hot(plan[name].color, arch.program_colors))
            for name in SOURCES
        )
        queue = plan.queue
        m.d.comb += [
            needs.colors.eq(reads0 | reads1),
            needs.queues.eq(one_hot(queue, len(needs.queues), self._is("dest", Place.FABRIC))),
        ]
        checks: Checks = [
            ((reads0 & in_use.colors).any(), Fault.COLOR_IN_USE, plan.src0.color),
            ((reads1 & (in_use.colors | reads0)).any(), Fault.COLOR_IN_USE, plan.src1.color),
        ]
        for name in FIFO_OPERANDS if arch.fifos else ():
            fifo, field = plan[name].fifo, f"{name}_fifos"
            m.d.comb += needs[field].eq(one_hot(fifo, arch.fifos, self._is(name, Place.FIFO)))
            checks.append(((needs[field] & in_use[field]).any(), Fault.QUEUE_IN_USE, 16 | fifo))
        return [*checks, ((needs.queues & in_use.queues).any(), Fault.QUEUE_IN_USE, queue)]
