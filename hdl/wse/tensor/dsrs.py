"""The three files of data structure registers, and the instructions that load them."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import (
    DEST_PIECES,
    DSR_FILES,
    DSR_INDEX_BITS,
    DSR_PIECES,
    EXTENT_BITS,
    LOOPS,
    OPTIONS,
    SRC0_PIECES,
    SRC1_PIECES,
    Descriptor,
)
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.wse.decode import Decoder, Issue, gather, keyword_layout
from waferlab.hdl.wse.tensor.context import CURSOR, DSR_NUMBER_BITS, OPERANDS
from waferlab.hdl.wse.tensor.prefixes import ASYNC

FIELDS: dict[str, Any] = {
    "kind": 3,
    "base": 16,
    "extent": EXTENT_BITS,
    "stride": 16,
    "options": keyword_layout(OPTIONS),
    "threaded": ASYNC,
    "ring": 1,
    **{f"{part}{loop}": 16 for loop in LOOPS for part in ("count", "step", "left")},
}
DSR = data.StructLayout({**FIELDS, "number": DSR_NUMBER_BITS})

# What one operand puts back in its DSR when its thread ends.
SAVE = data.StructLayout(
    {"dsr": DSR_NUMBER_BITS, "saves_cursor": 1, "saves_extent": 1, "cursor": CURSOR}
)

_LOADS = {
    "dsr.mem": Descriptor.MEMORY,
    "dsr.in": Descriptor.FABRIC_IN,
    "dsr.out": Descriptor.FABRIC_OUT,
    "dsr.fifo": Descriptor.FIFO,
}


class DsrFiles(Component):
    """Shows the three DSRs that the instruction on `issue` would name as a tensor instruction.

    Each file has one write port, so a thread that saves may not end while `core_writes`.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "pending": In(ASYNC),
                **dict.fromkeys(OPERANDS, Out(DSR)),
                "core_writes": Out(1),
                "saves": In(data.StructLayout(dict.fromkeys(OPERANDS, SAVE))),
                "undone": In(EXTENT_BITS),
                "ends": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        written, dest, src0, src1 = (
            named(m, f"{name}_number", gather(self.issue.instruction, pieces))
            for name, pieces in (
                ("written", DSR_PIECES),
                ("dest", DEST_PIECES),
                ("src0", SRC0_PIECES),
                ("src1", SRC1_PIECES),
            )
        )
        writes = self._core_writes(m)
        m.d.comb += self.core_writes.eq(any_of(enable for _, enable in writes.values()))
        saves = self._saves(m)
        saving = any_of(self.saves[n].saves_cursor | self.saves[n].saves_extent for n in OPERANDS)
        active = named(m, "active", self.issue.valid | saving & self.ends)
        # A memory for each field, so that an instruction can write one alone.
        for field, (value, enable) in writes.items():
            files = []
            for number, (prefix, (index, saved)) in enumerate(zip(DSR_FILES, saves, strict=True)):
                width = len(Value.cast(self.dest[field]))
                file = RegisterFile(m, f"{prefix}_{field}", shape=width, depth=1 << DSR_INDEX_BITS)
                here = enable & (written[DSR_INDEX_BITS:] == number)
                if field in saved:
                    kept, keeps = saved[field]
                    file.write(
                        Mux(self.core_writes, written, index),
                        Mux(self.core_writes, value, kept),
                        when=active & (here | keeps & self.ends),
                    )
                else:
                    file.write(written, value, when=here)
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

    def _core_writes(self, m: Module) -> dict[str, tuple[Any, Any]]:
        """Each field's new value, and whether the instruction sets it."""
        rs1, rs2, decoder = self.issue.rs1, self.issue.rs2, Decoder(self._arch, self.issue)

        def does(verb: str) -> Signal:
            return named(m, f"does_{verb}", decoder.executes(f"dsr.{verb}"))

        kind = named(m, "kind", any_of(Mux(decoder.executes(n), k, 0) for n, k in _LOADS.items()))
        loads, rings = named(m, "loads", kind != Descriptor.EMPTY), does("ring")
        count = named(m, "count", Mux(loads, 0, rs1[:16]))
        threaded = Cat(self.pending.armed & ~loads, self.pending.settings)
        writes = {
            "kind": (kind, loads),
            "base": (rs1, loads | does("base")),
            "extent": (Mux(loads, rs2, rs1), loads | does("extent")),
            "stride": (Mux(loads, 1, rs1), loads | does("stride")),
            "options": (Mux(loads, 0, decoder.keywords(OPTIONS)), loads | does("options")),
            "threaded": (threaded, loads | does("async")),
        }
        for loop in LOOPS:
            sets = named(m, f"sets_loop{loop}", loads | does(f"loop{loop}") | rings & (loop == 1))
            writes |= {
                f"count{loop}": (count, sets),
                f"step{loop}": (rs2, sets),
                f"left{loop}": (Mux(rings, 0, count), sets),
            }
        return writes | {"ring": (rings, writes["count1"][1])}

    def _saves(self, m: Module) -> list[tuple[Value, dict[str, tuple[Any, Any]]]]:
        """For each file, the index that a thread would save to, and as `_core_writes`."""
        src0, src1, dest = (self.saves[name] for name in OPERANDS)
        # A dest in the src0 file is saved only if src0 is not, or is the same DSR.
        second: Any = Signal(SAVE, name="src0_file_save")
        m.d.comb += second.eq(Mux(src0.saves_cursor | src0.saves_extent, src0, dest))
        files = []
        for number, save in enumerate((dest, second, src1)):
            here = save.dsr[DSR_INDEX_BITS:] == number
            cursor = {"base": save.cursor.address}
            cursor |= {f"left{loop}": save.cursor.left[loop - 1] for loop in LOOPS}
            fields = {name: (value, here & save.saves_cursor) for name, value in cursor.items()}
            files.append((save.dsr, fields | {"extent": (self.undone, here & save.saves_extent)}))
        return files
