"""A program to copy to and from, and ways to time the copies."""

import numpy as np

from waferlab.firmware import Program, assemble

SOURCE = """
stamp:  li t0, CYCLE; lhu t1, 0(t0); sh t1, now, t0
        host.done; task.end
busy:   li t0, 2000
1:      addi t0, t0, -1; bnez t0, 1b
        host.done; task.end
take:   li t0, %channel(color=0, queue=0); li t1, 1000; dsr.in vb0, t0, t1
        la t0, v; dsr.mem vd0, t0, t1; t.mov32 vd0, vb0
        host.done; task.end
give:   li t0, %channel(color=1, queue=0); li t1, 1000; dsr.out vd0, t0, t1
        la t0, v; dsr.mem vb0, t0, t1; t.mov32 vd0, vb0
        host.done; task.end
        .bss
now:    .zero 4
        .zero SHIFT
v:      .zero 40000
"""
WORDS = 1000


def mesh(width, height):
    program = Program(width, height)
    program.place(assemble(SOURCE, defines={"SHIFT": 0}))
    program.stream_in(0)
    program.stream_out(1)
    return program


def took(device, *actions):
    device.settle()
    before = device.clock
    for action in actions:
        action()
    return device.clock - before


def random_copies(device, seed):
    """The clock and the data after each of many copies, to PEs on which `v` lies differently."""
    random, seen = np.random.default_rng(seed), []
    shape = device.program.image_index.shape
    for _ in range(12):
        mask, length = random.random(shape) < random.random(), int(random.integers(1, 30))
        dtype = random.choice([np.uint8, np.uint16, np.uint32])
        repeated = [1 if random.random() < 0.3 else each for each in shape]
        array = random.integers(0, 250, (*repeated, length)).astype(dtype)
        device.write("v", np.broadcast_to(array, (*shape, length)), mask)
        seen.append(device.clock)
        back = device.read("v", dtype, length, mask)
        assert (back == array * mask[..., None]).all()
        device.launch("stamp")
        seen += [device.clock, device.read("now", np.uint16, 1).tolist()]
    return seen
