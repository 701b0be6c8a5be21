"""Each core's vector becomes the sum of its own and of all those to its west."""

import numpy as np
from toy_machine.firmware import Kernel, Program

from waferlab.firmware.kernel import Expected, Input, Setting, positive

SOURCE = """
        la      t0, v
        li      t1, WORDS
next:   lw      t2, 0(t0)
        beqz    a0, first
        receive t3
        add     t2, t2, t3
first:  send    t2
        sw      t2, 0(t0)
        addi    t0, t0, 4
        addi    t1, t1, -1
        bnez    t1, next
        stop
        .bss
v:      .zero   4 * WORDS
"""

KERNEL = Kernel(
    inputs={"v": Input("a vector for each core")},
    outputs=("sums",),
    settings={"words": Setting("the length of the example's vectors", positive, 3)},
    example=lambda job, random: {"v": random.integers(-99, 99, (job.width, job.settings["words"]))},
    build=lambda job: Program(job, SOURCE, WORDS=job.inputs["v"].shape[1]),
    run=lambda job, device: {"sums": device.launch("v", job.converted("v", np.int32))},
    expect=lambda job: {"sums": Expected(job.inputs["v"].cumsum(axis=0))},
)
