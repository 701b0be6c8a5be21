"""PE (0, 0) gets the sum of every PE's vector x, by a chain along each row and one up a column."""

from typing import Any

from numpy.typing import NDArray

from waferlab.firmware import Program
from waferlab.firmware.problems.rounding import to_the_bit
from waferlab.firmware.wse.kernel import Expected, Job, Kernel
from waferlab.firmware.wse.kernels import _collective, _sums


def build(job: Job) -> Program:
    return _collective.build(job, _sums.chains(job.width, job.height), copy_from=None)


def expect(job: Job) -> dict[str, Expected]:
    along_rows, up_the_column = _sums.chains(job.width, job.height)

    def formula(x: NDArray[Any]) -> NDArray[Any]:
        y, rows = x.copy(), _sums.summed([along_rows], x)
        # A row's sum waits in its first PE for the sum of the rows below, if there are any.
        y[:-1, 0] = rows[:-1, 0]
        y[0, 0] = _sums.summed([up_the_column], rows)[0, 0]
        return y

    return {"y": to_the_bit(job, formula)}


KERNEL = Kernel(
    inputs=_collective.ON_EACH_PE,
    outputs=("y",),
    settings=_collective.SETTINGS,
    example=_collective.example_on_each_pe,
    build=build,
    run=_collective.run,
    expect=expect,
)
