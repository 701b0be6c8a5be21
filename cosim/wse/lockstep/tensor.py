"""Checks beats and their results."""

from collections import deque
from typing import Any, NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.subject import Subject
from waferlab.cosim.wse.model.operands import FabricOut, InMemory
from waferlab.cosim.wse.model.threads import Thread
from waferlab.cosim.wse.model.tile import FaultRecord
from waferlab.firmware.wse.trace import DATAPATH_STAGES


class Result(NamedTuple):
    due: int  # the cycle
    thread: Thread
    address: int  # or the output queue
    elements: list[int]


def _place(fabric: bool, address: int, length: int) -> str:
    return f"a wavelet to output queue {address}" if fabric else f"{length} bytes to {address:#06x}"


class TensorCheck:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._tile = subject, subject.tile
        self.results: deque[Result] = deque()

    def allow_beat(self, word: int) -> tuple[int, int]:
        """Judge a beat on the state at the start of its cycle. Returns its thread and count."""
        subject, tile = self._subject, self._tile
        _, number, count = subject.events.beat.read(word)
        thread = tile.threads.live.get(number)
        if thread is None:
            expected = "none, as that thread is not live"
            raise subject.mismatch(f"a beat of thread {number}", expected, f"{count} elements")
        if refusal := self._refusal(thread, count):
            what = f"a beat of {show.instruction(tile, thread.pc)}"
            raise subject.mismatch(what, refusal, f"{count} elements", thread.pc)
        return number, count

    def beat(self, number: int, count: int) -> None:
        thread = self._tile.threads.live[number]
        dest = thread.computation.dest
        address = dest.address if isinstance(dest, InMemory) else dest.queue
        elements = self._tile.threads.beat(number, count)
        if elements:
            due = self._subject.mesh.cycle + DATAPATH_STAGES
            self.results.append(Result(due, thread, address, elements))
            if isinstance(dest, FabricOut):
                dest.output.in_datapath += 1

    def result(self, word: int) -> None:
        subject, event = self._subject, self._subject.events.result
        actual = event.read(word) if word & event.valid else None
        if self.results and self.results[0].due <= subject.mesh.cycle:
            self.compare(self.results.popleft(), actual)
        elif actual:
            place = _place(actual.fabric, actual.address, actual.length)
            raise subject.mismatch("a tensor result", "none, as no beat is due", place)

    def compare(self, expected: Result, actual: Any) -> None:
        due, thread, address, elements = expected
        fmt, fabric = thread.computation.operation.format, thread.output is not None
        length = len(elements) * fmt.width // 8
        if (
            actual is None
            or due != self._subject.mesh.cycle
            or (actual.fabric, actual.address) != (fabric, address)
            or not (fabric or actual.length == length)
        ):
            found = _place(actual.fabric, actual.address, actual.length) if actual else "no result"
            wanted = f"{_place(fabric, address, length)} in cycle {due}"
            raise self._wrong(thread, "the destination", wanted, found)
        for index, element in enumerate(elements):
            bits = actual.data >> index * fmt.width & (1 << fmt.width) - 1
            if bits != element:
                at = f"{address + index * fmt.width // 8:#06x}"
                what = "the wavelet" if fabric else f"the element at {at}"
                raise self._wrong(thread, what, show.value(element, fmt), show.value(bits, fmt))
        if thread.output:
            thread.output.output.in_datapath -= 1
        self._subject.checked += len(elements)

    def newest_must_run(self) -> bool:
        """Whether the microthread just started can run, whatever the datapath is still doing."""
        threads = self._tile.threads
        if threads.newest is None or threads.newest == threads.main:
            return False
        thread = threads.live[threads.newest]
        if thread.output and thread.output.available() <= thread.output.output.in_datapath:
            return False
        return self._refusal(thread, min(thread.left, 1)) is None

    def _refusal(self, thread: Thread, count: int) -> str | None:
        if self._tile.halted:
            return "none, as the PE has halted"
        if thread.left == 0:
            return "0 elements" if count else None
        most = min(thread.available(), self._width(thread))
        if most == 0:
            return "none, as it waits for a wavelet or for room in its output queue"
        try:
            most = thread.legal(most)
        except Trapped as trap:
            return show.fault(FaultRecord.of(trap, thread.pc))
        return None if 1 <= count <= most else f"1 to {most} elements"

    def _width(self, thread: Thread) -> int:
        dest = thread.computation.dest
        if thread.on_fabric or any(
            each.stride != 1 and (each.stride or each is dest) for each in thread.in_memory
        ):
            return 1
        return thread.computation.operation.width(self._tile.arch)

    def _wrong(self, thread: Thread, what: str, expected: str, actual: str) -> Exception:
        what = f"{what} of {show.instruction(self._tile, thread.pc)}"
        return self._subject.mismatch(what, expected, actual, thread.pc)
