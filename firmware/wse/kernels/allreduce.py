"""Every PE gets the sum of every PE's vector x: a sum to one PE, and then a broadcast."""

import numpy as np

from waferlab.firmware import Program
from waferlab.firmware.grid import PE
from waferlab.firmware.problems.rounding import to_the_bit
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.kernel import Expected, Job, Kernel, Setting, StandIn, one_of
from waferlab.firmware.wse.kernels import _collective, _sums
from waferlab.firmware.wse.kernels._checks import require

_CENTRE_CODE_BYTES = 256  # at most
_TOO_SMALL = 4  # of width + height, to make up for the further stages
_CENTRE_QUEUES, _CENTRE_DSRS = 5, 2
_CENTRE_FEATURES = Feature.RINGS, Feature.SWITCHES


def method(job: Job) -> str:
    """Summing to the centre halves the way, but the vectors pass through more stages in turn."""
    arch, words = job.arch, _collective.words(job)
    is_faster = words < job.width + job.height - _TOO_SMALL
    is_possible = (
        _CENTRE_CODE_BYTES + 4 * words <= arch.sram_bytes
        and (arch.unbound_depth or len(arch.input_queues) >= _CENTRE_QUEUES)
        and min(arch.dsrs) >= _CENTRE_DSRS
        and arch.has(*_CENTRE_FEATURES)
    )
    return job.settings.get("method") or ("centre" if is_faster and is_possible else "chain")


def _plan(job: Job) -> tuple[list[_sums.Stage], PE]:
    mesh = job.width, job.height
    if method(job) == "chain":
        return _sums.chains(*mesh), _collective.CORNER
    job.arch.require("method=centre", *_CENTRE_FEATURES)
    require(job, "DSRs in each file", has=min(job.arch.dsrs), needs=_CENTRE_DSRS)
    return _sums.towards_centre(*mesh, _collective.words(job)), _sums.centre(*mesh)


def build(job: Job) -> Program:
    alignment = _CENTRE_CODE_BYTES if method(job) == "centre" else 4
    return _collective.build(job, *_plan(job), alignment)


def expect(job: Job) -> dict[str, Expected]:
    stages, (x, y) = _plan(job)
    return {"y": to_the_bit(job, lambda v: np.broadcast_to(_sums.summed(stages, v)[y, x], v.shape))}


def stand_in(job: Job) -> StandIn:
    """Until each half holds a whole group, every further PE lengthens a chain."""
    side = 2 * _sums.outermost_group(_collective.words(job)) + 4
    has_groups = method(job) == "centre" and max(job.width, job.height) > side
    return StandIn({"method": method(job)}, side if has_groups else 1)


KERNEL = Kernel(
    inputs=_collective.ON_EACH_PE,
    outputs=("y",),
    settings=_collective.SETTINGS
    | {"method": Setting("centre or chain; by default the faster", one_of("centre", "chain"))},
    example=_collective.example_on_each_pe,
    build=build,
    run=_collective.run,
    expect=expect,
    stand_in=stand_in,
)
