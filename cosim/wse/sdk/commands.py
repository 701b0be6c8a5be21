"""The command stream: the order in which copies, streams and launches take effect.

A command starts when those before it are done. A stream also starts if the mesh falls asleep before
they are, since they may be waiting for it. Time passes only inside a call.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.cosim.run.failures import CycleLimit, Faulted, Stalled
from waferlab.cosim.run.messages import site, warn
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.host import addresses
from waferlab.cosim.wse.sdk.pointers import Pointers
from waferlab.cosim.wse.sdk.simprint import Log
from waferlab.firmware.grid import Mask, Rect, Where
from waferlab.firmware.wse.labels import ARGUMENTS, BARRIER

POLLS = 100  # of a task that cannot finish, with no command between them, before that is a stall
_CLAIMS_KEPT = 64


@dataclass(frozen=True)
class _Receive:
    color: int
    count: int
    where: Rect
    deliver: Callable[[NDArray[Any]], None]

    def competes_with(self, other: "_Receive") -> bool:
        """Whether both want the wavelets of one color from some PE."""
        spans = zip(self.where.slices, other.where.slices, strict=True)
        overlap = all(max(a.start, b.start) < min(a.stop, b.stop) for a, b in spans)
        return self.color == other.color and overlap


class Task:
    """A handle on a command. Only a launch or a stream out is unfinished when its call returns."""

    def __init__(self, receive: _Receive | None = None) -> None:
        self._receive = receive


class Commands:
    def __init__(self, device: Device, log: Path) -> None:
        self.device, self._log = device, Log(device, log)
        self._pointers = Pointers(device)
        self._unfinished: list[Task] = []  # in the order in which they were given
        self._polls = 0
        self._claimed: list[NDArray[Any]] = []  # by nonblocking copies, since the host last waited
        self._warned_of_claims = False
        self._has_barrier = bool(addresses.having(device.program, BARRIER).any())
        if self._log.rings:
            device.watch(self._log.drain, lambda other: Log(other, Path(os.devnull)).drain)
            device.reruns.ignored += self._log.rings

    def claim(self, tensor: NDArray[Any], nonblock: bool) -> None:
        """A copy is to fill a host's tensor. Cerebras's host may make two at once."""
        if not nonblock or self._warned_of_claims:
            return
        if any(np.shares_memory(tensor, each) for each in self._claimed):
            self._warned_of_claims = True
            warn(
                "a race: two nonblocking copies fill one host tensor, which on a wafer may then "
                f"hold either{site()}"
            )
        self._claimed = [*self._claimed[-_CLAIMS_KEPT:], tensor]

    def write(self, export: str, elements: NDArray[Any], where: Where) -> None:
        with self._running():
            self._come_to_rest()
            address = self._pointers.follow(export, where, elements[0, 0].nbytes)
            self.device.write(address, elements, where, wait=False)

    def read(self, export: str, dtype: DTypeLike, count: int, where: Where) -> NDArray[Any]:
        with self._running():
            self._come_to_rest()
            address = self._pointers.follow(export, where, count * np.dtype(dtype).itemsize)
            return self.device.read(address, dtype, count, where, wait=False, warn=True)

    def launch(self, function: str, arguments: Sequence[int], where: Mask) -> Task:
        with self._running():
            self._come_to_rest()
            if arguments:
                self.device.write(ARGUMENTS, np.array(arguments, np.uint32), where, timed=False)
            self.device.launch(function, where, wait=False)
        return self._begun(Task())

    def send(self, color: int, words: NDArray[Any], where: Where, interleave: bool) -> Task:
        with self._running():
            self._catch_up()
            self.device.settle()
            self.device.send(color, words, where, interleave)
        return Task()

    def receive(
        self, color: int, count: int, where: Rect, deliver: Callable[[NDArray[Any]], None]
    ) -> Task:
        return self._begun(Task(_Receive(color, count, where, deliver)))

    def wait(self, task: Task) -> None:
        with self._running():
            self._finish(task)
            self._fall_back()

    def catch_up(self) -> None:
        """Run until the mesh has taken what was sent, or can take no more."""
        with self._running():
            self._catch_up()

    def run_to_sleep(self) -> None:
        """However long that takes, unless the mesh provably never will."""
        with self._running():
            self._catch_up()
            self.device.run_to_sleep()
            self._catch_up()

    def poll(self, task: Task) -> bool:
        """Whether the task is done, once the mesh has done all that it can for it."""
        polls = self._polls + 1
        with self._running():
            if task in self._unfinished:
                self._catch_up()
                if polls >= POLLS:
                    self._finish(task)
            self._fall_back()
        self._polls = polls * (task in self._unfinished)
        return task not in self._unfinished

    def stop(self) -> None:
        with self._running():
            self._come_to_rest()
            while self._unfinished:
                self._finish(self._unfinished[0])
            if not self.device.catch_up():
                warn("the program stopped without reading all that was streamed to it")
            self._fall_back()
        self.device.conclude()

    def _fall_back(self) -> None:
        """The host has waited, so it gives its next command only now."""
        self.device.fall_back()
        self._claimed.clear()

    def _begun(self, task: Task) -> Task:
        self._unfinished.append(task)
        self._polls = 0
        return task

    def _finish(self, task: Task) -> None:
        """Run until it is done, or report the stall. A PE's wavelets go to the first to ask."""
        if task not in self._unfinished:
            return
        if receive := task._receive:
            for earlier in self._unfinished[: self._unfinished.index(task)]:
                if earlier._receive and earlier._receive.competes_with(receive):
                    self._finish(earlier)
            receive.deliver(
                self.device.receive(receive.color, np.uint32, receive.count, receive.where)
            )
        else:
            self.device.wait()
        self._unfinished.remove(task)

    def _catch_up(self) -> None:
        """Finish what can be finished with no more from the host."""
        device = self.device
        device.catch_up()
        stuck: list[_Receive] = []
        for task in list(self._unfinished):
            if not (receive := task._receive):
                if not device.launching:
                    self._finish(task)
            elif any(map(receive.competes_with, stuck)) or not device.arrives(
                receive.color, receive.count, receive.where
            ):
                stuck.append(receive)
            else:
                self._finish(task)

    def _come_to_rest(self) -> None:
        self._catch_up()
        for task in [each for each in self._unfinished if not each._receive]:
            self._finish(task)
        self._settle()

    def _settle(self) -> None:
        """Programs end a launch and then finish their work, counting on two things.

        The host is slow. And on Cerebras's PEs a command is a task, so it never interrupts one.
        """
        device = self.device
        if not device.settle() and self._has_barrier:
            device.launch(BARRIER, wait=False, together=False)
            device.catch_up()
            if not device.settle():
                device.wait()  # if a task is still running, it can never end

    @contextmanager
    def _running(self) -> Iterator[None]:
        self._polls = 0
        self.device.run_ahead()
        try:
            yield
        except (Stalled, Faulted, CycleLimit):
            self._log.drain()
            raise
        self._log.drain()
