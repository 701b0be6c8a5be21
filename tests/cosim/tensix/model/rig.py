"""Runs assembly on the model."""

import numpy as np

from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.model import ModelBackend
from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.commands import LAYOUTS
from waferlab.firmware.tensix.cores import CORE
from waferlab.firmware.tensix.flits import SIZE, TARGET
from waferlab.firmware.tensix.floorplan import Floorplan

PLAN = Floorplan(SMALL, 2, 2)
HOME = (0, 0)


def do(name, rs1=0, rs2=0):
    """An instruction of the extension, with those values as its operands."""
    names = [each.name for each in CORE.instructions[name].operands]
    operands = ", ".join({"rd": "a0", "rs1": "t0", "rs2": "t1"}[each] for each in names)
    return f"li t0, {int(rs1)}\nli t1, {int(rs2)}\n{name} {operands}\n"


def issue(op, **fields):
    word = LAYOUTS[op].pack(op=op, **fields)
    return do("issue", word % 2**32, word >> 32)


def transfer(name, local, remote, length=0, receivers=0, **target):
    size = SIZE.pack(length=length, receivers=receivers)
    return do("noc.remote", remote, TARGET.pack(**target)) + do(f"noc.{name}", local, size)


def handle(buffer, capacity):
    return capacity << 16 | buffer


class Rig:
    def __init__(self, seed=0):
        self.backend = ModelBackend(PLAN, seed)

    def put(self, address, array, pe=HOME):
        self.backend.poke([Memory("l1", pe)], address, np.asarray(array).tobytes())

    def get(self, address, count, dtype=np.uint32, pe=HOME):
        size = count * np.dtype(dtype).itemsize
        return np.frombuffer(self.backend.peek(Memory("l1", pe), address, size), dtype)

    def run(self, sources, others=()):
        """`sources` is the first worker's, by core, and `others` the same by worker."""
        workers = {HOME: sources, **dict(others)}
        for pe, cores in workers.items():
            for core, source in cores.items():
                image = assemble(source + "\nstop", CORE.instructions)
                self.backend.poke([Memory("code", pe, core)], 0, image.data)
        self.backend.start({pe: list(cores) for pe, cores in workers.items()})
        self.progress = self.backend.run(100_000)
        assert self.progress.asleep
        return self.backend.states([HOME])[HOME]
