"""The three files of data structure registers, and the instructions that load them."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import (
    DEST_PIECES,
    DSR_FILES,
    DSR_INDEX_BITS,
    DSR_PIECES,
    SRC0_PIECES,
    SRC1_PIECES,
    Descriptor,
)
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.decode import Decoder, Issue, gather

FIELDS = {"kind": 2, "base": 16, "extent": 16, "stride": 8}
DSR = data.StructLayout({**FIELDS, "number": DSR_INDEX_BITS + 2})

_LOADS = {
    "dsr.mem": Descriptor.MEMORY,
    "dsr.in": Descriptor.FABRIC_IN,
    "dsr.out": Descriptor.FABRIC_OUT,
}


class DsrFiles(Component):
    """Shows the three DSRs that the instruction on `issue` would name as a tensor instruction."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {"issue": In(Issue()), "dest": Out(DSR), "src0": Out(DSR), "src1": Out(DSR)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issue, decoder = self.issue, Decoder(self._arch, self.issue)
        kind = named(m, "kind", any_of(Mux(decoder.executes(n), k, 0) for n, k in _LOADS.items()))
        loads = named(m, "loads", kind != Descriptor.EMPTY)
        writes = {
            "kind": (kind, loads),
            "base": (issue.rs1, loads | decoder.executes("dsr.base")),
            "extent": (Mux(loads, issue.rs2, issue.rs1), loads | decoder.executes("dsr.extent")),
            "stride": (Mux(loads, 1, issue.rs1), loads | decoder.executes("dsr.stride")),
        }
        written, dest, src0, src1 = (
            named(m, f"{name}_number", gather(issue.instruction, pieces))
            for name, pieces in (
                ("written", DSR_PIECES),
                ("dest", DEST_PIECES),
                ("src0", SRC0_PIECES),
                ("src1", SRC1_PIECES),
            )
        )
        # A memory for each field, so that an instruction can write one alone.
        for field, (value, enable) in writes.items():
            value, enable = named(m, f"new_{field}", value), named(m, f"sets_{field}", enable)
            files = []
            for number, prefix in enumerate(DSR_FILES):
                depth = 1 << DSR_INDEX_BITS
                file = RegisterFile(m, f"{prefix}_{field}", shape=FIELDS[field], depth=depth)
                file.write(written, value, when=enable & (written[DSR_INDEX_BITS:] == number))
                files.append(file)
            m.d.comb += [
                self.dest[field].eq(Mux(dest[-1], files[1].read(dest), files[0].read(dest))),
                self.src0[field].eq(files[1].read(src0)),
                self.src1[field].eq(files[2].read(src1)),
            ]
        m.d.comb += [
            self.dest.number.eq(dest),
            self.src0.number.eq(src0 | 1 << DSR_INDEX_BITS),
            self.src1.number.eq(src1 | 2 << DSR_INDEX_BITS),
        ]
        return m
