"""The allreduce of one number that Rocki et al. ran on a CS-1 (SC 2020), as a kernel file.

Routers carry every number of a half row to the PE at its middle, which adds one in each cycle.
The two middle columns then do the same, the four middle PEs add up theirs, and all get the total.
This is the method for which silicon's time is published. The built-in allreduce first sums small
blocks, which fixes the order of its additions and saves most of the hops.
"""

import numpy as np

from waferlab.firmware import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Direction,
    InputError,
    Program,
    assemble,
)
from waferlab.firmware.wse.kernel import Expected, Input, Kernel
from waferlab.firmware.wse.regions import edge_of

ROW, COLUMN, MIDDLE, COPY = range(4)  # the stages, and their colors
SENDS = -1  # in place of the count of numbers that a PE adds in a stage

SOURCE = """
        .irp    color, 0, 1, 2, 3
        .input_queue \\color, \\color
        .endr
main:   li      s0, 0                   # the stage
        la      s1, sums
        addi    s2, s1, 16
stage:  slli    t0, s0, 2
        lw      t1, counts(t0)
        bltz    t1, send
        dsr.in  vb0, s0, t1
        dsr.mem va0, s1, t1
        dsr.ring va0, s1, s2            # four sums, since an addition takes four cycles
        t.fadds va0, va0, vb0
        lw      a0, 0(s1)
        .irp    at, 4, 8, 12
        lw      a1, \\at(s1)
        sw      zero, \\at(s1)
        fadd.s  a0, a0, a1
        .endr
        sw      a0, 0(s1)
        addi    s0, s0, 1
        j       stage
send:   li      t1, 1
        lw      a0, 0(s1)
        dsr.out vd0, s0, t1
        t.mov32 vd0, a0
        li      t0, COPY
        dsr.in  vb0, t0, t1
        dsr.mem vd0, s1, t1
        t.mov32 vd0, vb0
        host.done
        task.end
        .bss
counts: .zero   16
sums:   .zero   16
"""


def example(job, random):
    """Whole numbers, since the order of the additions is up to the routers."""
    return {"x": random.integers(-8, 9, (job.height, job.width, 1))}


def offsets(job):
    """Of each PE from the root, which is the north-west one of the middle four."""
    y, x = np.indices((job.height, job.width))
    return x - (job.width // 2 - 1), y - (job.height // 2 - 1)


def build(job):
    if job.arch.generation != 2 or min(job.width, job.height) < 2:
        raise InputError("this needs 2 x 2 PEs or more, of generation 2, whose routers merge")
    program, (x, y) = Program(job.width, job.height, job.arch), offsets(job)
    program.place(assemble(SOURCE, arch=job.arch, defines={"COPY": COPY}))
    middle = (x == 0) | (x == 1)
    for color, at, lines, onward in ((ROW, x, True, EAST), (COLUMN, y, middle, SOUTH)):
        for distance, inward in ((-at, onward), (at - 1, onward.opposite)):
            program.route(color, (RAMP, inward.opposite), inward, lines & (distance > 0))
            program.route(color, inward.opposite, RAMP, lines & (distance == 0))
    program.route(MIDDLE, (RAMP, SOUTH), WEST, (x == 1) & (y == 0))
    program.route(MIDDLE, RAMP, NORTH, middle & (y == 1))
    program.route(MIDDLE, (EAST, SOUTH), RAMP, (x == 0) & (y == 0))
    copies = {WEST: (x <= 0) & (y == 0), EAST: (x >= 0) & (y == 0), NORTH: y <= 0, SOUTH: y >= 0}
    sides = sum(
        (sends & ~edge_of(side, job.width, job.height)) << side for side, sends in copies.items()
    )
    sources = np.select([y < 0, y > 0, x < 0, x > 0], [SOUTH, NORTH, EAST, WEST], RAMP)
    for source, mask in set(zip(sources.flat, sides.flat, strict=True)):
        onward = [side for side in copies if mask >> side & 1]
        program.route(
            COPY, Direction(source), (RAMP, *onward), (sources == source) & (sides == mask)
        )
    return program


def run(job, device):
    x, y = offsets(job)
    counts = [
        np.select([x == 0, x == 1], [-x.min(), x.max() - 1], SENDS),
        np.select([y == 0, y == 1], [-y.min(), y.max() - 1], SENDS),
        np.where((x == 0) & (y == 0), 3, SENDS),
        np.full(x.shape, SENDS),
    ]
    device.write("counts", np.dstack(counts).astype(np.int32))
    device.write("sums", job.converted("x", np.float32))
    device.launch("main")
    return {"y": device.read("sums", np.float32, 1)}


def expect(job):
    x = job.inputs["x"].astype(np.float64)
    return {"y": Expected(np.full(x.shape, x.sum()))}


KERNEL = Kernel(
    inputs={"x": Input("a whole number for each PE, as [height, width, 1]")},
    outputs=("y",),
    example=example,
    build=build,
    run=run,
    expect=expect,
)
