"""The sum in f32 of a vector on each PE: along each row, and then down the last column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.kernel import AnyJob, Expected, Setting, positive
from waferlab.firmware.problems.rounding import to_the_bit

SETTINGS = {"words": Setting("the vector's length: by default 1, or that of x", positive)}


def words(job: AnyJob) -> int:
    given = job.inputs["x"].shape[-1:] if "x" in job.inputs else ()
    return job.settings["words"] or max((1, *given))


def expect(job: AnyJob) -> dict[str, Expected]:
    def formula(x: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(x.cumsum(axis=1)[:, -1].cumsum(axis=0)[-1], x.shape)

    return {"y": to_the_bit(job, formula)}
