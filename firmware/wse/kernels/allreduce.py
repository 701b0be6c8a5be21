"""Every PE gets the sum of every PE's vector x: a chain-reduce, and then a broadcast."""

import numpy as np

from waferlab.firmware import Program
from waferlab.firmware.wse.kernel import Expected, Job, Kernel
from waferlab.firmware.wse.kernels import _collective
from waferlab.firmware.wse.kernels._checks import singles


def build(job: Job) -> Program:
    return _collective.build(job, reduces=True, broadcasts=True)


def expect(job: Job) -> dict[str, Expected]:
    x = singles(job, "x")
    total = _collective.chained_sum(_collective.chained_sum(x, axis=1), axis=0)
    return {"y": Expected(np.broadcast_to(total, x.shape))}


KERNEL = Kernel(
    inputs=_collective.ON_EACH_PE,
    outputs=("y",),
    settings=_collective.SETTINGS,
    example=_collective.example_on_each_pe,
    build=build,
    run=_collective.run,
    expect=expect,
)
