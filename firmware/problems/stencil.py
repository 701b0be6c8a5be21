"""Steps of a 3-D seven-point stencil in f32, with zeros outside the grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.kernel import AnyJob, Arrays, Expected, Input, Setting, positive
from waferlab.firmware.problems.rounding import RunningSum, rounded
from waferlab.firmware.problems.shapes import check_shape

DIFFUSION = np.array([0.25, *[0.125] * 6], np.float32)
INPUTS = {
    "u": Input("the grid, [y, x, z]"),
    "weights": Input(
        "of a cell, then of its lower and higher neighbours in y, x and z", optional=True
    ),
}


def settings(pe: str, block: int) -> dict[str, Setting]:
    """`pe` is what the machine calls one, and `block` is that setting's default."""
    return {
        "steps": Setting("how many times the stencil is applied", positive, 1),
        "depth": Setting("the example's cells along z", positive, 16),
        "block": Setting(
            f"the example's cells along x, and along y, on each {pe}", positive, block
        ),
    }


def example_shape(job: AnyJob) -> tuple[int, int, int]:
    block = job.settings["block"]
    return block * job.height, block * job.width, job.settings["depth"]


def example(shape: tuple[int, ...], random: np.random.Generator) -> Arrays:
    return {"u": random.standard_normal(shape, np.float32), "weights": random.uniform(0, 0.25, 7)}


def check_grid(shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or 0 in shape:
        raise InputError(f"u must be a grid [y, x, z], but its shape is {shape}")


def weights(job: AnyJob) -> NDArray[Any]:
    if "weights" not in job.inputs:
        return DIFFUSION
    check_shape(job, "weights", (7,))
    return job.converted("weights", np.float32)


def expect(job: AnyJob, *, fused: bool = True) -> dict[str, Expected]:
    """Unless they are `fused`, each product is rounded before it is added."""
    steps = job.settings["steps"]

    def formula(inputs: Arrays) -> Expected:
        weights, value = inputs.get("weights", DIFFUSION.astype(np.float64)), inputs["u"]
        bound = np.zeros_like(value)
        for _ in range(steps):
            total = RunningSum(np.float32)
            total.add(weights[0] * value, abs(weights[0]) * bound)
            for at, weight in enumerate(weights[1:]):
                axis, shift = at // 2, 1 - 2 * (at % 2)
                inside = np.ones(value.shape, bool)
                inside.swapaxes(0, axis)[0 if shift > 0 else -1] = False
                moved, error = (np.roll(each, shift, axis) for each in (value, bound))
                term, error = weight * moved, abs(weight) * error
                if not fused:
                    product = RunningSum(np.float32)
                    product.add(term, error)
                    error = product.bound
                total.add(term, error, inside)
            value, bound = total.value, total.bound
        return Expected(value, bound)

    return {"v": rounded(job, np.float32, formula, factors=steps + 1)}


def multiply_adds(job: AnyJob) -> int:
    u = job.inputs["u"]
    missing = sum(2 * u.size // length for length in u.shape)
    return int((7 * u.size - missing) * job.settings["steps"])
