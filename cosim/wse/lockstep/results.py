"""Checks what leaves the datapath: writes to memory, and wavelets for the output queues."""

from collections import deque
from typing import Any, NamedTuple

from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.model.thread import Thread
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.floats import FloatFormat


class Result(NamedTuple):
    """What a beat in the datapath will give. It may have no elements for memory, or no wavelet."""

    due: int  # the cycle
    thread: Thread
    address: int
    size: int  # of an element
    elements: list[int]
    wavelet: Wavelet | None


def _place(address: int, length: int) -> str:
    return f"{length} bytes to {address:#06x}" if length else "no result"


def _push(push: tuple[int, ...] | None, fmt: FloatFormat | None = None) -> str:
    if push is None:
        return "no wavelet"
    queue, payload, control, advance = push
    text = f"{'control ' * control}{show.value(payload, fmt)} to output queue {queue}"
    return text + ", to advance the switch" * advance


class ResultCheck:
    def __init__(self, scoreboard: Scoreboard) -> None:
        self._scoreboard = scoreboard
        self.pending: deque[Result] = deque()

    def step(self, word: int) -> None:
        events, cycle = self._scoreboard.events, self._scoreboard.mesh.cycle
        write = events.result.read(word) if word & events.result.valid else None
        push = events.push.read(word)[1:] if word & events.push.valid else None
        # The PE may have slept, and so have no word, in the cycle of a beat that gives nothing.
        while self.pending and self.pending[0].due < cycle:
            self._compare(self.pending.popleft(), None, None)
        if self.pending and self.pending[0].due == cycle:
            self._compare(self.pending.popleft(), write, push)
        elif write:
            raise self._unexpected(_place(write.address, write.length))
        elif push:
            raise self._unexpected(_push(push))

    def check_asleep(self) -> None:
        while self.pending:
            self._compare(self.pending.popleft(), None, None)

    def _compare(self, expected: Result, write: Any, push: Any) -> None:
        if expected.elements or write:
            self._compare_write(expected, write)
        if expected.wavelet or push:
            self._compare_push(expected, push)

    def _compare_write(self, expected: Result, actual: Any) -> None:
        due, thread, address, size, elements, _ = expected
        length = len(elements) * size
        if actual is None or not length or (actual.address, actual.length) != (address, length):
            found = _place(actual.address, actual.length) if actual else "no result"
            wanted = f"{_place(address, length)} in cycle {due}"
            raise self._wrong(thread, "the destination", wanted, found)
        data, mask = actual.data, (1 << 8 * size) - 1
        for index, element in enumerate(elements):
            if data & mask != element:
                fmt = None if thread.output else self._format(thread)
                texts = show.value(element, fmt), show.value(data & mask, fmt)
                raise self._wrong(thread, f"the element at {address + index * size:#06x}", *texts)
            data >>= 8 * size
        self._scoreboard.checked += len(elements)

    def _compare_push(self, expected: Result, actual: Any) -> None:
        thread, wavelet, output = expected.thread, expected.wavelet, expected.thread.output
        wanted = None
        if wavelet and output:
            wanted = output.queue, wavelet.payload, wavelet.control, wavelet.advance
            output.output.in_datapath -= 1
        if wanted != actual:
            fmt = self._format(thread)
            texts = [_push(each, fmt) for each in (wanted, actual)]
            if actual is None:
                texts[0] += f" in cycle {expected.due}"
            raise self._wrong(thread, "the wavelet", *texts)
        self._scoreboard.checked += 1

    def _unexpected(self, actual: str) -> Exception:
        return self._scoreboard.mismatch("a tensor result", "none, as no beat is due", actual)

    @staticmethod
    def _format(thread: Thread) -> FloatFormat | None:
        return show.element_format(thread.computation.operation.dest, thread.computation.half)

    def _wrong(self, thread: Thread, what: str, expected: str, actual: str) -> Exception:
        what = f"{what} of {show.instruction(self._scoreboard.tile, thread.pc)}"
        return self._scoreboard.mismatch(what, expected, actual, thread.pc)
