"""The three files of data structure registers, and the instructions that load them."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import (
    DEST_PIECES,
    DSR_FILES,
    DSR_INDEX_BITS,
    DSR_PIECES,
    ENDLESS,
    EXTENT_BITS,
    LOOPS,
    OPTIONS,
    SRC0_PIECES,
    SRC1_PIECES,
    Descriptor,
)
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.wipe import wipe
from waferlab.hdl.wse.decode import Decoder, Issue, gather, keyword_layout
from waferlab.hdl.wse.tensor.context import (
    KEPT_SETTINGS,
    LOOP,
    OPERANDS,
    cursor_layout,
    dsr_index_bits,
)
from waferlab.hdl.wse.tensor.dsr_storage import DsrField, dsr_number_bits
from waferlab.hdl.wse.tensor.prefixes import pending_layout, threaded_layout

_LOADS = {
    "dsr.mem": Descriptor.MEMORY,
    "dsr.in": Descriptor.FABRIC_IN,
    "dsr.out": Descriptor.FABRIC_OUT,
    "dsr.fifo": Descriptor.FIFO,
}
_FILES = {"dest": (0, 1), "src0": (1,), "src1": (2,)}  # that an operand may name

# What the launcher must know of an extent, to choose the DSR that gives the length.
_SIZE = data.StructLayout({"some": 1, "endless": 1})
# A stride's top bit cannot change an address, so its place says whether the stride is above 1.
_STRIDE = data.StructLayout({"elements": 15, "leaps": 1})

Writes = dict[str, tuple[Any, Any]]  # each field's new value, and whether it takes it


def _size(m: Module, name: str, extent: Value) -> Signal:
    return named(m, name, Cat(extent.any(), extent == ENDLESS))


def dsr_layout(arch: Arch) -> data.StructLayout:
    """What every operand shows of its DSR. The loops that a tile lacks are zero bits wide."""
    return data.StructLayout(
        {
            "number": dsr_number_bits(arch),
            "kind": 3 if arch.fifos else 2,
            "base": 16,
            "size": _SIZE,
            "stride": _STRIDE,
            "options": keyword_layout(arch, OPTIONS),
            "threaded": threaded_layout(arch),
            "ring": int(arch.rings),
            **{f"loop{n}": LOOP if arch.loops or (arch.rings and n == 1) else 0 for n in LOOPS},
            **{f"left{n}": 16 * arch.loops for n in LOOPS},
        }
    )


class DsrLookup(wiring.Signature):
    """The fields that an instruction takes from only one of its DSRs, and so has one port for."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                **dict.fromkeys(("extent_of", "settings_of"), Out(dsr_number_bits(arch))),
                "extent": In(EXTENT_BITS),
                "settings": In(keyword_layout(arch, KEPT_SETTINGS)),
            }
        )


def _save_layout(arch: Arch) -> data.StructLayout:
    """What one operand puts back in its DSR when its thread ends. `dsr` is as in its plan."""
    flags = dict.fromkeys(("saves_cursor", "saves_extent"), 1)
    return data.StructLayout(
        {"dsr": dsr_index_bits(arch) + 1, **flags, "cursor": cursor_layout(arch)}
    )


class DsrFiles(Component):
    """Shows the three DSRs that the instruction on `issue` would name as a tensor instruction.

    Each file has one write port, so a thread that saves may not end while `core_writes`. A reset
    wipes only the kinds, since the instructions that set a kind set all the rest.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "issue": In(Issue()),
                "pending": In(pending_layout(arch)),
                **dict.fromkeys(OPERANDS, Out(dsr_layout(arch))),
                "lookup": In(DsrLookup(arch)),
                "core_writes": Out(1),
                "saves": In(data.StructLayout(dict.fromkeys(OPERANDS, _save_layout(arch)))),
                "undone": In(EXTENT_BITS),
                "ends": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch, lookup = self._arch, self.lookup
        numbers = {
            "dest": self._number(m, "dest", DEST_PIECES),
            "src0": self._number(m, "src0", SRC0_PIECES, file=1),
            "src1": self._number(m, "src1", SRC1_PIECES, file=2),
        }
        looked_up = {"extent": lookup.extent_of, "settings": lookup.settings_of}
        fields = self._store(m)
        for name, number in looked_up.items():
            word = fields.pop(name).read(number, range(len(DSR_FILES)))
            m.d.comb += getattr(lookup, name).eq(word)
        for role, number in numbers.items():
            dsr = getattr(self, role)
            m.d.comb += dsr.number.eq(number)
            m.d.comb += [dsr[n].eq(field.read(number, _FILES[role])) for n, field in fields.items()]
            if arch.loops and not arch.saving:
                m.d.comb += [dsr[f"left{n}"].eq(dsr[f"loop{n}"].count) for n in LOOPS]
        return m

    def _number(self, m: Module, name: str, pieces: Any, *, file: int = 0) -> Signal:
        """The DSR that the instruction names. Its file is the sum of `file` and any given there."""
        given = gather(self.issue.instruction, pieces)
        index = given[: dsr_index_bits(self._arch)]
        return named(m, f"{name}_number", Cat(index, given[DSR_INDEX_BITS:] | Const(file, 2)))

    def _store(self, m: Module) -> dict[str, DsrField]:
        arch = self._arch
        written = self._number(m, "written", DSR_PIECES)
        writes = self._core_writes(m)
        saves = self._saves(m) if arch.saving else []
        saving = any_of(self.saves[n].saves_cursor | self.saves[n].saves_extent for n in OPERANDS)
        active = named(m, "active", self.issue.valid | saving & self.ends)
        wiping = wipe(m, 1 << min(4, dsr_number_bits(arch)))
        widths = {name: field.width for name, field in dsr_layout(arch)}
        widths |= {"extent": EXTENT_BITS, "settings": len(self.lookup.settings.as_value())}
        fields = {}
        for name, (value, enable) in writes.items():
            if not widths[name]:
                continue
            is_saved = any(name in saved for _, saved in saves)
            fields[name] = field = DsrField(m, arch, name, width=widths[name], apart=is_saved)
            if not is_saved:
                field.write(written, value, when=enable, wipe=wiping if name == "kind" else None)
                continue
            for file, (index, saved) in enumerate(saves):
                kept, keeps = saved[name]
                field.write_file(
                    file,
                    Mux(self.core_writes, written, index),
                    Mux(self.core_writes, value, kept),
                    when=active & (enable & (written[-2:] == file) | keeps & self.ends),
                )
        m.d.comb += self.core_writes.eq(any_of(enable for _, enable in writes.values()))
        return fields

    def _core_writes(self, m: Module) -> Writes:
        rs1, rs2, decoder = self.issue.rs1, self.issue.rs2, Decoder(self._arch, self.issue)

        def does(verb: str) -> Signal:
            return named(m, f"does_{verb}", decoder.executes(f"dsr.{verb}"))

        kind = named(m, "kind", any_of(Mux(decoder.executes(n), k, 0) for n, k in _LOADS.items()))
        loads, rings, moves = named(m, "loads", kind.any()), does("ring"), does("async")
        count = named(m, "count", Mux(loads, 0, rs1[:16]))
        extent = named(m, "extent", Mux(loads, rs2, rs1)[:EXTENT_BITS])
        sets_extent = named(m, "sets_extent", loads | does("extent"))
        threaded = self.pending.threaded
        writes = {
            "kind": (kind, loads),
            "base": (rs1, loads | does("base")),
            "extent": (extent, sets_extent),
            "size": (_size(m, "size", extent), sets_extent),
            "stride": (Cat(count[:15] | loads, count[1:].any()), loads | does("stride")),
            "options": (Mux(loads, 0, decoder.keywords(OPTIONS)), loads | does("options")),
            "threaded": (Cat(threaded.armed & ~loads, threaded.thread), loads | moves),
            "settings": (self.pending.settings, moves),
        }
        for loop in LOOPS:
            sets = named(m, f"sets_loop{loop}", loads | does(f"loop{loop}") | rings & (loop == 1))
            writes[f"loop{loop}"] = Cat(count, rs2[:16]), sets
            if self._arch.saving:  # or else a loop always has its whole count left
                writes[f"left{loop}"] = Mux(rings & (loop == 1), 0, count), sets
        return writes | {"ring": (rings, writes["loop1"][1])}

    def _saves(self, m: Module) -> list[tuple[Value, Writes]]:
        """For each file, the index that a thread would save to, and what it would write."""
        src0, src1, dest = (self.saves[name] for name in OPERANDS)
        # A dest in the src0 file is saved only if src0 is not, or is the same DSR.
        src0_saves = src0.saves_cursor | src0.saves_extent
        second: Any = Signal.like(src0, name="src0_file_save")
        m.d.comb += second.eq(Mux(src0_saves, src0, dest))
        size = _size(m, "undone_size", self.undone)
        files = []
        for save, here in ((dest, ~dest.dsr[-1]), (second, src0_saves | dest.dsr[-1]), (src1, 1)):
            cursor = {"base": save.cursor.address}
            cursor |= {f"left{n + 1}": left for n, left in enumerate(save.cursor.left)}
            writes = {name: (value, here & save.saves_cursor) for name, value in cursor.items()}
            keeps = here & save.saves_extent
            files.append(
                (save.dsr, writes | {"extent": (self.undone, keeps), "size": (size, keeps)})
            )
        return files
