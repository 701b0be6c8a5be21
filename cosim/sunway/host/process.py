"""What Linux would keep for one rank: its open files, its heap and its signals."""

import errno
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from waferlab.cosim.sunway.host.fence import FOLDER, Fence
from waferlab.cosim.sunway.host.heap import Heap
from waferlab.cosim.sunway.host.loading import Layout
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.launched import Rank

MAX_FILES = 1024
_FIRST_PID = 1000


@dataclass
class File:
    descriptor: int  # the host's, which this owns
    is_random: bool = False
    echo: int | None = None  # a descriptor of the host's that gets a copy of what is written
    entries: list[tuple[bytes, os.stat_result]] | None = None  # those of a folder not yet read


class Process:
    def __init__(self, job: Job, rank: Rank, layout: Layout, fence: Fence, seed: int) -> None:
        self.rank, self.layout, self.fence = rank, layout, fence
        self.heap = Heap(layout.heap, rank.space())
        self.random = random.Random(f"{seed} {rank.number}")
        self.pid = _FIRST_PID + rank.number
        self.actions: dict[int, bytes] = {}  # each signal's `struct sigaction`
        self.umask = 0o022
        self.slept = 0  # cycles
        self.folder = os.open(".", FOLDER)
        self.files: dict[int, File] = dict(self._streams(job))

    def _streams(self, job: Job) -> Iterator[tuple[int, File]]:
        for number, stream in enumerate(job.streams):
            if number == 0 and self.rank.number > 0:
                yield number, File(os.open(os.devnull, os.O_RDONLY))
            else:
                yield number, File(os.dup(stream), echo=job.echo if number else None)

    def file(self, number: int) -> File:
        if number not in self.files:
            raise OSError(errno.EBADF, "")
        return self.files[number]

    def add(self, file: File, lowest: int = 0) -> int:
        number = next(each for each in count(lowest) if each not in self.files)
        if not 0 <= number < MAX_FILES:
            os.close(file.descriptor)
            raise OSError(errno.EMFILE, "")
        self.files[number] = file
        return number

    def duplicate(self, number: int, lowest: int = 0) -> int:
        file = self.file(number)
        return self.add(File(os.dup(file.descriptor), file.is_random, file.echo), lowest)

    def close(self) -> None:
        os.close(self.folder)
        while self.files:
            os.close(self.files.popitem()[1].descriptor)
