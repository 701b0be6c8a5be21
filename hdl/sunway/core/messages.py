"""Puts and gets."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.cores import EVERYONE, File
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.trace import WORD_BITS, Wait
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.sunway.core.decoder import Unit, decode, instructions_of, is_one_of, rd, rs2
from waferlab.hdl.sunway.core.ports import WRITE, IssuePort, ReadPort, refuse
from waferlab.hdl.sunway.ports import SITE, MessagePort

FORWARD = data.StructLayout({"valid": 1, "column": 1})


class Messages(Component):
    """A get writes its register as it retires. A put sends in the cycle after it retires.

    A put reads its register only then, which is safe because no later result can be written so
    soon. A load that `forward`s its result sends in the same cycle, when it has been `loaded`.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "issue": In(IssuePort()),
                "site": In(SITE),
                "queues": Out(MessagePort()).array(2),
                "source": Out(ReadPort()),
                "forward": In(FORWARD),
                "loaded": In(WORD_BITS),
                "write": Out(WRITE),
                "wait": Out(3),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issue, site, (row, column) = self.issue, self.site, self.queues
        it = decode(
            m,
            issue.word,
            instructions_of(Unit.MESSAGES),
            puts=is_one_of("putr putc"),
            column=is_one_of("putc getc"),
        )
        target = issue.rs1
        places = Mux(it.column, site.rows, site.columns)
        is_other = (target[:4] < places) & (target[:4] != Mux(it.column, site.row, site.column))
        with m.If(~it.puts):
            m.d.comb += issue.ready.eq(Mux(it.column, column.waiting, row.waiting))
        with m.Elif(~target[4:].any() & (is_other | (target[:4] == EVERYONE))):
            m.d.comb += issue.ready.eq(Mux(it.column, column.room, row.room))
        with m.Else():
            m.d.comb += refuse(issue.refusal, Fault.BAD_TARGET, target)
        retires = named(m, "retires", issue.valid & issue.ready)

        m.d.comb += [
            self.wait.eq(Mux(it.puts, Wait.PUT, Wait.GET)),
            self.write.valid.eq(retires & ~it.puts),
            self.write.file.eq(File.VECTOR),
            self.write.register.eq(rd(issue.word)),
            self.write.value.eq(Mux(it.column, column.oldest, row.oldest)),
            row.take.eq(self.write.valid & ~it.column),
            column.take.eq(self.write.valid & it.column),
        ]

        sends, on_column, receiver = Signal(), Signal(), Signal(4)
        m.d.sync += [sends.eq(0), self.source.wanted.eq(0)]
        with m.If(retires & it.puts):
            m.d.sync += [sends.eq(1), on_column.eq(it.column), receiver.eq(target)]
            m.d.sync += [self.source.wanted.eq(1), self.source.register.eq(rs2(issue.word))]
        with m.If(self.forward.valid):
            m.d.sync += [sends.eq(1), on_column.eq(self.forward.column), receiver.eq(EVERYONE)]
        sent = named(m, "sent", Mux(self.source.wanted, self.source.value, self.loaded))
        for queue, chosen in (row, ~on_column), (column, on_column):
            m.d.comb += [
                queue.put.eq(sends & chosen),
                queue.target.eq(receiver),
                queue.sent.eq(sent),
            ]
        m.d.comb += self.idle.eq(~sends)
        return m
