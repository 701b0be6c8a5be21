"""PE (0, 0) gives its vector x to every PE."""

import numpy as np

from waferlab.firmware import Program
from waferlab.firmware.problems.rounding import to_the_bit
from waferlab.firmware.wse.kernel import Arrays, Expected, Input, Job, Kernel
from waferlab.firmware.wse.kernels import _collective


def example(job: Job, random: np.random.Generator) -> Arrays:
    return {"x": random.standard_normal(_collective.words(job), np.float32)}


def build(job: Job) -> Program:
    return _collective.build(job, [], copy_from=_collective.CORNER)


def expect(job: Job) -> dict[str, Expected]:
    return {"y": to_the_bit(job, lambda x: np.broadcast_to(x, (job.height, job.width, len(x))))}


KERNEL = Kernel(
    inputs={"x": Input("the root's vector")},
    outputs=("y",),
    settings=_collective.SETTINGS,
    example=example,
    build=build,
    run=_collective.run,
    expect=expect,
)
