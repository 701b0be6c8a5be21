"""The tensor engine's blocks, wired together."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.trace import BEAT, result_layout
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.riscv.ports import FmaPort
from waferlab.hdl.wse.decode import REFUSAL, Issue
from waferlab.hdl.wse.input_queues import QueueReader, bindings_layout
from waferlab.hdl.wse.memory import TensorMemoryPort
from waferlab.hdl.wse.output_queues import QueueWriter
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.scheduler import COMPLETION
from waferlab.hdl.wse.tensor.context import OPERANDS, SOURCES, Place
from waferlab.hdl.wse.tensor.datapath import Datapath
from waferlab.hdl.wse.tensor.dsrs import DsrFiles
from waferlab.hdl.wse.tensor.launcher import Launcher
from waferlab.hdl.wse.tensor.sequencer import Sequencer
from waferlab.hdl.wse.tensor.threads import Threads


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
                "bindings": In(bindings_layout(arch)),
                "unread": In(arch.program_colors),
                "reading": Out(arch.program_colors),
                "inputs": Out(QueueReader()).array(len(SOURCES)),
                "outputs": Out(QueueWriter(arch)),
                "completes": Out(1),
                "completion": Out(COMPLETION),
                "halted": In(1),
                "bad_element": Out(REFUSAL),
                "pc": Out(16),  # of the thread in `beat`
                "live": Out(arch.threads),
                **{name: In(RegisterPort()) for name in ("pcs", "lefts", "colors")},
                "beat": Out(struct(BEAT)),
                "result": Out(struct(result_layout(arch))),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.dsrs = dsrs = DsrFiles(self._arch)
        m.submodules.launcher = launcher = Launcher(self._arch)
        m.submodules.threads = threads = Threads(self._arch)
        m.submodules.sequencer = sequencer = Sequencer(self._arch)
        m.submodules.datapath = datapath = Datapath(self._arch)
        wiring.connect(m, wiring.flipped(self.issue), dsrs.issue, launcher.issue)
        wiring.connect(m, threads.turn, sequencer.turn)
        wiring.connect(m, wiring.flipped(self.fma), datapath.core)
        for name in ("pcs", "lefts", "colors"):
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(threads, name))

        core_needs_lane = self.fma.valid & ~self.fma.ready
        m.d.comb += [
            *(getattr(launcher, name).eq(getattr(dsrs, name)) for name in OPERANDS),
            launcher.bindings.eq(self.bindings),
            launcher.live.eq(threads.live),
            launcher.in_use.eq(threads.in_use),
            threads.launches.eq(launcher.attempt & ~launcher.refusal.valid),
            threads.launch.eq(launcher.launch),
            threads.halted.eq(self.halted),
            sequencer.pause.eq(launcher.attempt | core_needs_lane | self.memory.give_way),
            sequencer.code_end.eq(self.code_end),
            *(a.eq(b) for a, b in zip(sequencer.writes, datapath.writes, strict=True)),
            datapath.beat.eq(sequencer.beat),
            datapath.reads_src1.eq(sequencer.reads_src1),
            self.refusal.eq(launcher.refusal),
            self.stall_core.eq(threads.stall_core),
            self.reading.eq(threads.in_use.colors),
            self.completes.eq(threads.turn.ends),
            self.completion.eq(threads.turn.plan.completion),
            self.bad_element.eq(sequencer.refusal),
            self.pc.eq(threads.turn.plan.pc),
            self.live.eq(threads.live),
            self.beat.eq(sequencer.event),
            self.result.eq(datapath.event),
            self.asleep.eq(threads.asleep & datapath.asleep & ~sequencer.holding),
        ]
        self._connect_memory(m, sequencer, datapath)
        self._connect_queues(m, threads, sequencer.beat, datapath)
        return m

    def _connect_memory(self, m: Module, sequencer: Sequencer, datapath: Datapath) -> None:
        memory = self.memory
        wiring.connect(m, wiring.flipped(memory.dest), datapath.dest)
        m.d.comb += [
            memory.src0.window.eq(sequencer.src0_window),
            memory.src0.go.eq(sequencer.beat.valid),
            memory.src1.window.eq(sequencer.src1_window),
            memory.src1.go.eq(sequencer.reads_src1),
            datapath.src0_words.eq(memory.src0.read_data),
            datapath.src1_words.eq(memory.src1.read_data),
            memory.reserved.eq(sequencer.holding),
            *(a.eq(b) for a, b in zip(memory.unwritten, datapath.writes[:-1], strict=True)),
        ]

    def _connect_queues(self, m: Module, threads: Threads, beat: Any, datapath: Datapath) -> None:
        outputs = self.outputs
        for name, reader in zip(SOURCES, self.inputs, strict=True):
            m.d.comb += [
                reader.pop.eq(beat.valid & (beat.plan[name].place == Place.FABRIC)),
                reader.color.eq(beat.plan[name].color),
                getattr(datapath, f"{name}_payload").eq(reader.payload),
            ]
        with m.If(threads.launches):
            m.d.comb += outputs.claim.eq(threads.launch.needs.queues)
        m.d.comb += [
            threads.available.colors.eq(self.unread),
            threads.available.queues.eq(outputs.open),
            outputs.color.eq(threads.launch.plan.dest.color),
            outputs.expected.eq(datapath.expected),
            outputs.push.eq(datapath.push),
            outputs.payload.eq(datapath.payload),
        ]
