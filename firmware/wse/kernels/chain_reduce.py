"""PE (0, 0) gets the sum of every PE's vector x, by a chain along each row and one up a column."""

from waferlab.firmware import Program
from waferlab.firmware.wse.kernel import Expected, Job, Kernel
from waferlab.firmware.wse.kernels import _collective
from waferlab.firmware.wse.kernels._checks import singles


def build(job: Job) -> Program:
    return _collective.build(job, reduces=True, broadcasts=False)


def expect(job: Job) -> dict[str, Expected]:
    x = singles(job, "x")
    y, rows = x.copy(), _collective.chained_sum(x, axis=1)
    # A row's sum waits in its first PE for the sum of the rows below, if there are any.
    y[:-1, 0] = rows[:-1]
    y[0, 0] = _collective.chained_sum(rows, axis=0)
    return {"y": Expected(y)}


KERNEL = Kernel(
    inputs=_collective.ON_EACH_PE,
    outputs=("y",),
    settings=_collective.SETTINGS,
    example=_collective.example_on_each_pe,
    build=build,
    run=_collective.run,
    expect=expect,
)
