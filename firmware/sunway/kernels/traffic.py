"""Full load on the buses: every CPE sends along its row and its column, and adds up what it gets.

Streams go east and north, and wrap round at the edges of the mesh.
"""

from typing import Any

import numpy as np

from waferlab.firmware.errors import InputError
from waferlab.firmware.problems.shapes import check_shape, share
from waferlab.firmware.sunway.kernel import (
    Arrays,
    Expected,
    Input,
    Job,
    Kernel,
    Program,
    Runner,
    Setting,
    Work,
    positive,
)
from waferlab.firmware.sunway.kernels._common import program

VALUES, MESSAGES = 16, 4  # of one turn
MOST_WORDS = 1 << 24


def _turns(job: Job) -> int:
    if job.settings["words"] > MOST_WORDS:
        raise InputError(f"words may be at most {MOST_WORDS:,}, not {job.settings['words']:,}")
    return share(job.settings["words"], MESSAGES)


def example(job: Job, random: np.random.Generator) -> Arrays:
    return {"values": random.integers(-9, 10, (job.height, job.width, VALUES)).astype("f8")}


def build(job: Job) -> Program:
    check_shape(job, "values", (job.height, job.width, VALUES))
    return program(job, "traffic.c", TURNS=_turns(job))


def run(job: Job, device: Runner) -> Arrays:
    values = job.converted("values", np.float64)
    device.write("values", values.tobytes())
    device.launch()
    return {"sums": np.frombuffer(device.read("values")).reshape(values.shape)}


def expect(job: Job) -> dict[str, Expected]:
    """Small whole numbers must be exact."""
    turns, values = _turns(job), job.converted("values", np.float64)

    def received(sent: Any) -> Any:
        return turns * (np.roll(sent, 1, axis=1) + np.roll(sent, -1, axis=0))

    with np.errstate(all="ignore"):
        is_whole = (values == np.rint(values)).all() and np.abs(values).max() < 2**24
        error = 0 if is_whole else (turns + 2) * np.finfo(np.float64).eps
        bound = np.nan_to_num(error * received(np.abs(values)), posinf=0)
        return {"sums": Expected(received(values), bound)}


KERNEL = Kernel(
    inputs={"values": Input("16 numbers for each CPE, from which it makes its streams")},
    outputs=("sums",),
    settings={"words": Setting("the messages of each stream", positive, 1000)},
    example=example,
    build=build,
    run=run,
    expect=expect,
    work=lambda job: Work(2 * VALUES * _turns(job) * job.width * job.height, "fma"),
)
