"""Checks a worker's compute engine: its queues, its words of L1, and what it leaves in Dst."""

from typing import Any

import numpy as np

from waferlab.cosim.tensix.lockstep.verdicts import Origin, Wrong, check_write
from waferlab.cosim.tensix.model.commands import Command
from waferlab.cosim.tensix.model.jobs import Walk
from waferlab.cosim.tensix.model.registers import DstTile
from waferlab.cosim.tensix.model.tiles import ELEMENTS
from waferlab.cosim.tensix.model.worker import Worker
from waferlab.firmware.layout import Part
from waferlab.firmware.tensix.commands import DST_SLOTS, FACE_SIDE, TILE_ROWS, Op, Src
from waferlab.firmware.tensix.cores import COMPUTE_CORES, WORD_BYTES, Core
from waferlab.firmware.tensix.trace import worker_layout

_ROW_BYTES = 4 * FACE_SIDE


def describe(command: Command) -> str:
    fields = command.fields._asdict().items()
    shown = [f"{name}={value}" for name, value in fields if value and name not in ("op", "spare")]
    return f"{command.op.name}({', '.join(shown)})"


class ComputeChecker:
    """Dst is compared whenever a command finishes, so the RTL may keep partial sums there."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        layout = worker_layout(worker.arch)
        self.taken = {c: Part(layout, "compute", c.name.lower(), "taken") for c in COMPUTE_CORES}
        self.unpackers = {
            s: Part(layout, "compute", f"unpacker_{n}") for s, n in zip(Src, "ab", strict=True)
        }
        self.packer, self.dst, self.finished = (
            Part(layout, "compute", name) for name in ("packer", "dst", "finished")
        )
        self.elements = 0  # of Dst, that have been compared
        self.started()

    def started(self) -> None:
        self._slots = np.zeros((DST_SLOTS + 2, TILE_ROWS, FACE_SIDE), np.uint16)  # the RTL's
        self._rows: dict[tuple[int, int], dict[int, bytes]] = {}  # by slot and `wide`, unchecked

    def on_taken(self, word: int) -> None:
        compute = self._worker.compute
        cores = [core for core, part in self.taken.items() if word & part.flag]
        for core in cores:
            self._check_taken(core, self.taken[core].fields(word))
        for core in cores:
            if (command := compute.queues[core][0]).op is Op.RELEASE:
                self._slots[compute.slots_of_half(core, command)] = 0
            compute.take(core)

    def on_unpacker(self, src: Src, word: int) -> None:
        jobs, access = self._worker.compute.unpackings[src], self.unpackers[src].fields(word)
        self._worker.events["sram_accesses"] += access.count
        if not jobs:
            raise _idle(f"unpacker {src.name} reads L1")
        _check_words(jobs[0].reads, access, "reads", Core.UNPACK, jobs[0].command)
        jobs[0].read(access.count)
        if not jobs[0].reads.left:
            jobs.popleft()

    def on_packer(self, word: int) -> None:
        jobs, access = self._worker.compute.packings, self.packer.fields(word)
        self._worker.events["sram_accesses"] += access.count
        if not jobs:
            raise _idle("the packer uses L1")
        job = jobs[0]
        if not access.write:
            _check_words(job.reads, access, "reads", Core.PACK, job.command)
            job.read(access.count)
            return
        _check_words(job.writes, access, "writes", Core.PACK, job.command)
        origin = Origin(Core.PACK, job.command.pc)
        if job.writes.done + access.count > job.reads.done:
            raise Wrong(f"{describe(job.command)} writes", "a read of those words", "none", origin)
        job.write(access.count)
        address = WORD_BYTES * access.word
        data = self._worker.l1[address : address + WORD_BYTES * access.count]
        try:
            check_write("writes", address, data, address, access, origin)
        except Wrong as wrong:
            wrong.what = f"{describe(job.command)} {wrong.what}"
            raise
        if not job.writes.left:
            jobs.popleft()

    def on_dst(self, word: int) -> None:
        write = self.dst.fields(word)
        data = write.data.to_bytes(_ROW_BYTES * 8, "little")
        rows = self._rows.setdefault((write.slot, write.wide), {})
        for row in range(write.count):
            rows[write.row + row] = data[_ROW_BYTES * row : _ROW_BYTES * (row + 1)]
        if not self._worker.compute.calculations:
            raise _idle("Dst is written")

    def on_finished(self, _: int) -> None:
        compute = self._worker.compute
        if not compute.calculations:
            raise _idle("a math command finishes")
        job = compute.calculations[0]
        name, origin = describe(job.command), Origin(Core.MATH, job.command.pc)
        for (first, wide), rows in self._rows.items():
            slots = DstTile(first, bool(wide)).slots
            if max(rows, default=TILE_ROWS) >= TILE_ROWS or not job.slots.keys() >= set(slots):
                expected = f"the slots {sorted(job.slots)}"
                actual = f"the face rows {sorted(rows)} of the slots {list(slots)}"
                raise Wrong(f"{name} writes Dst", expected, actual, origin)
            halves = np.frombuffer(b"".join(rows.values()), "<u2").reshape(-1, FACE_SIDE, 2)
            for slot, half in zip(slots, (1, 0), strict=False):
                self._slots[slot, list(rows)] = halves[..., half]
        self._rows.clear()
        for slot, values in job.slots.items():
            right, held = values.reshape(TILE_ROWS, FACE_SIDE), self._slots[slot]
            if len(wrong := np.argwhere(right != held)):
                row, column = wrong[0]
                what = f"{name} leaves {len(wrong)} wrong elements in slot {slot} of Dst"
                what += f", the first in face row {row} and column {column}"
                raise Wrong(what, f"{right[row, column]:#06x}", f"{held[row, column]:#06x}", origin)
            self.elements += ELEMENTS
        compute.finish_calculation()

    def check_stuck(self) -> None:
        compute = self._worker.compute
        for core, queue in compute.queues.items():
            what = f"the {core.name.lower()} queue sleeps"
            if compute.is_working(core):
                raise Wrong(what, "that its last command finishes", "that it never does")
            if compute.can_take(core):
                expected = f"that it takes {describe(queue[0])}"
                raise Wrong(what, expected, "that it never does", Origin(core, queue[0].pc))

    def _check_taken(self, core: Core, actual: Any) -> None:
        compute = self._worker.compute
        queue = compute.queues[core]
        if self._worker.halt or not queue:
            expected = f"nothing, since {'the worker has halted' if queue else 'it is empty'}"
        elif (queue[0].word, queue[0].pc) != (actual.command, actual.pc):
            expected = f"{queue[0].word:#x} from pc {queue[0].pc:#x}"
        elif not compute.can_take(core):
            reasons = [each.name for each in compute.obstacles(core)] or ["earlier commands"]
            expected = f"that {describe(queue[0])} waits for {' and '.join(reasons)}"
        else:
            return
        what, shown = f"the {core.name.lower()} queue takes a command", f"{actual.command:#x}"
        raise Wrong(what, expected, f"{shown} from pc {actual.pc:#x}", Origin(core, actual.pc))


def _check_words(walk: Walk, access: Any, does: str, core: Core, command: Command) -> None:
    expected, actual = walk.next_words(access.count), range(access.word, access.word + access.count)
    if expected != list(actual) or not 1 <= access.count <= 4:
        words = (f"the words {list(each)}" for each in (walk.next_words(access.count or 1), actual))
        raise Wrong(
            f"{describe(command)} {does} L1", next(words), next(words), Origin(core, command.pc)
        )


def _idle(what: str) -> Wrong:
    return Wrong(what, "nothing, since no command is under way", "that it does")
