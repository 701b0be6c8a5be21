"""The tensor engine's blocks, wired together."""

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import FLOAT_MODE, LENGTH_MODE, TRANSFORM_MASK
from waferlab.firmware.wse.trace import BEAT, PUSH, THREAD, result_layout
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of
from waferlab.hdl.riscv.ports import FmaPort
from waferlab.hdl.wse.decode import REFUSAL, Issue
from waferlab.hdl.wse.input_queues import QueueReader, bindings_layout
from waferlab.hdl.wse.memory import TensorMemoryPort
from waferlab.hdl.wse.output_queues import QueueWriter
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import stored
from waferlab.hdl.wse.task_table import NUDGES
from waferlab.hdl.wse.tensor.context import FIFO_OPERANDS, OPERANDS, SOURCES, Place
from waferlab.hdl.wse.tensor.datapath import Datapath
from waferlab.hdl.wse.tensor.dsrs import DsrFiles
from waferlab.hdl.wse.tensor.fifos import Fifos
from waferlab.hdl.wse.tensor.launcher import Launcher
from waferlab.hdl.wse.tensor.prefixes import Prefixes
from waferlab.hdl.wse.tensor.sequencer import Sequencer
from waferlab.hdl.wse.tensor.threads import REGISTER_PORTS as THREAD_PORTS
from waferlab.hdl.wse.tensor.threads import Threads

# The registers that an instruction reads as it starts, and the launcher's names for them.
_MODES = {FLOAT_MODE: "bf16", LENGTH_MODE: "length_mode", TRANSFORM_MASK: "transform_mask"}
REGISTER_PORTS = (*THREAD_PORTS, *(register.name.lower() for register in _MODES))


class TensorEngine(Component):
    """DSRs -> launcher -> threads -> sequencer -> datapath."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "refusal": Out(REFUSAL),
                "stall_core": Out(1),
                "fma": In(FmaPort()),
                "memory": Out(TensorMemoryPort(arch)),
                "code_end": In(16),
                "bindings": In(bindings_layout(arch.input_queues)),
                "unread": In(arch.program_colors),
                "control": In(arch.program_colors),
                "reading": Out(arch.program_colors),
                "inputs": Out(QueueReader()).array(len(SOURCES)),
                "outputs": Out(QueueWriter(arch)),
                "nudges": Out(NUDGES),
                "halted": In(1),
                "bad_element": Out(REFUSAL),
                "pc": Out(16),  # of the thread in `beat`
                "live": Out(arch.threads),
                **dict.fromkeys(REGISTER_PORTS, In(RegisterPort())),
                "waits_for_bank": Out(1),
                "multiply_adds": Out(6),
                "started": Out(struct(THREAD)),
                "beat": Out(struct(BEAT)),
                "ended": Out(struct(THREAD)),
                "result": Out(struct(result_layout(arch))),
                "push": Out(struct(PUSH)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.prefixes = self._prefixes = Prefixes(self._arch)
        m.submodules.dsrs = self._dsrs = dsrs = DsrFiles(self._arch)
        m.submodules.launcher = self._launcher = launcher = Launcher(self._arch)
        m.submodules.threads = self._threads = threads = Threads(self._arch)
        m.submodules.sequencer = self._sequencer = sequencer = Sequencer(self._arch)
        m.submodules.datapath = self._datapath = datapath = Datapath(self._arch)
        wiring.connect(m, threads.turn, sequencer.turn)
        for name in THREAD_PORTS:
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(threads, name))

        plan = threads.turn.plan
        saves = any_of(plan[name].saves_cursor | plan[name].saves_extent for name in OPERANDS)
        # Each of these needs something that a beat would: a write port, a lane or a bank.
        rivals = [launcher.attempt, dsrs.core_writes & saves, self.memory.give_way]
        refusals = [launcher.refusal]
        if self._arch.scalar_fpu:
            wiring.connect(m, wiring.flipped(self.fma), datapath.core)
            rivals.append(self.fma.valid & ~self.fma.ready)
        if self._arch.fifos:
            m.submodules.fifos = fifos = Fifos(self._arch)
            self._connect_fifos(m, fifos)
            rivals.append(fifos.core_writes)
            refusals.append(fifos.refusal)
        m.d.comb += [
            threads.halted.eq(self.halted),
            sequencer.pause.eq(any_of(rivals)),
            sequencer.code_end.eq(self.code_end),
            *(a.eq(b) for a, b in zip(sequencer.writes, datapath.writes, strict=True)),
            datapath.beat.eq(sequencer.beat),
            datapath.reads_src1.eq(sequencer.reads_src1),
            self.refusal.eq(any_of(refusals)),
            self.stall_core.eq(threads.stall_core),
            self.nudges.activate[0].eq(sequencer.activate),
            self.nudges.unblock.eq(sequencer.unblock),
            self.bad_element.eq(sequencer.refusal),
            self.pc.eq(plan.pc),
            self.live.eq(threads.live),
            self.waits_for_bank.eq(sequencer.waits_for_bank),
            self.multiply_adds.eq(datapath.multiply_adds),
            self.started.eq(Cat(threads.launches, threads.launch.thread)),
            self.beat.eq(sequencer.event),
            self.ended.eq(Cat(threads.turn.ends, threads.turn.thread)),
            self.result.eq(datapath.result_event),
            self.push.eq(datapath.push_event),
            self.asleep.eq(threads.asleep & datapath.asleep & ~sequencer.holding),
        ]
        self._connect_launch(m)
        if self._arch.saving:
            self._connect_saves(m)
        self._connect_memory(m)
        self._connect_queues(m)
        return m

    def _connect_launch(self, m: Module) -> None:
        prefixes, dsrs, launcher, threads = (
            self._prefixes,
            self._dsrs,
            self._launcher,
            self._threads,
        )
        issues = (block.issue for block in (prefixes, dsrs, launcher))
        wiring.connect(m, wiring.flipped(self.issue), *issues)
        wiring.connect(m, launcher.lookup, dsrs.lookup)
        m.d.comb += [
            prefixes.used.eq(launcher.attempt),
            dsrs.pending.eq(prefixes.pending),
            *(getattr(launcher, name).eq(getattr(dsrs, name)) for name in OPERANDS),
            launcher.pending.eq(prefixes.pending),
            launcher.index.eq(prefixes.index),
            launcher.input_bindings.eq(self.bindings),
            launcher.output_bindings.eq(self.outputs.bindings),
            launcher.live.eq(threads.live),
            launcher.in_use.eq(threads.in_use),
            threads.attempt.eq(launcher.attempt),
            threads.launches.eq(launcher.launches),
            threads.launch.eq(launcher.launch),
        ]
        for register, name in _MODES.items():
            if register.count(self._arch):
                mode, port = getattr(launcher, name), register.name.lower()
                m.d.comb += mode.eq(stored(m, getattr(self, port), port, len(mode)))

    def _connect_saves(self, m: Module) -> None:
        dsrs, turn = self._dsrs, self._threads.turn
        m.d.comb += [dsrs.ends.eq(turn.ends), dsrs.undone.eq(turn.next_progress.left)]
        for name in OPERANDS:
            m.d.comb += dsrs.saves[name].cursor.eq(turn.next_progress[name])
            for field in ("dsr", "saves_cursor", "saves_extent"):
                m.d.comb += dsrs.saves[name][field].eq(turn.plan[name][field])

    def _connect_fifos(self, m: Module, fifos: Fifos) -> None:
        threads = self._threads
        wiring.connect(m, wiring.flipped(self.issue), fifos.issue)
        m.d.comb += fifos.in_use.eq(threads.in_use.src1_fifos | threads.in_use.dest_fifos)
        for end, name in enumerate(FIFO_OPERANDS):
            wiring.connect(m, self._launcher.claims[end], fifos.claims[end])
            wiring.connect(m, self._sequencer.fifos[end], fifos.uses[end])
            m.d.comb += [
                threads.available[f"{name}_fifos"].eq(~fifos.waiting[end]),
                self.nudges.activate[1 + end].valid.eq(fifos.wakes[end]),
                self.nudges.activate[1 + end].task.eq(fifos.tasks[end]),
            ]

    def _connect_memory(self, m: Module) -> None:
        memory, sequencer, datapath = self.memory, self._sequencer, self._datapath
        wiring.connect(m, wiring.flipped(memory.dest), datapath.dest)
        m.d.comb += [
            memory.src0.window.eq(sequencer.src0_window),
            memory.src0.go.eq(sequencer.beat.valid),
            memory.src1.window.eq(sequencer.src1_window),
            memory.src1.go.eq(sequencer.reads_src1 | sequencer.beat.valid),  # if held, reads zeros
            datapath.src0_words.eq(memory.src0.read_data),
            datapath.src1_words.eq(memory.src1.read_data),
            memory.reserved.eq(sequencer.holding),
            *(a.eq(b) for a, b in zip(memory.unwritten, datapath.writes[:-1], strict=True)),
        ]

    def _connect_queues(self, m: Module) -> None:
        threads, sequencer, datapath = self._threads, self._sequencer, self._datapath
        outputs, plan = self.outputs, threads.turn.plan
        for name, reader, pop in zip(SOURCES, self.inputs, sequencer.pops, strict=True):
            m.d.comb += [
                reader.color.eq(plan[name].color),
                reader.read.eq(sequencer.beat.valid & (plan[name].place == Place.FABRIC)),
                reader.pop.eq(pop),
                getattr(datapath, f"{name}_payload").eq(reader.payload),
            ]
        with m.If(threads.launches):
            m.d.comb += outputs.claim.eq(threads.launch.needs.queues)
        m.d.comb += [
            self.reading.eq(threads.in_use.colors),
            sequencer.control.eq(self.control),
            threads.available.colors.eq(self.unread),
            threads.available.queues.eq(outputs.open),
            outputs.color.eq(threads.launch.color),
            outputs.expected.eq(datapath.expected),
            outputs.offers.eq(datapath.offers),
            outputs.kept.eq(datapath.kept),
            outputs.wavelet.eq(datapath.wavelet),
        ]
