"""From a kernel and the user's settings and files to a checked result."""

import inspect
import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.cosim.machine import Device
from waferlab.firmware.errors import InputError
from waferlab.firmware.kernel import AnyJob, AnyKernel, Expected, Kernel, OwnJob, Work
from waferlab.firmware.presets import Preset
from waferlab.tools.arrays import load_array
from waferlab.tools.own_arrays import watched


class Comparison(NamedTuple):
    """One output against its formula."""

    error: float  # the largest, over the elements that are finite in both
    bound: float  # what that element was allowed
    problem: str | None


def check_names(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            choices = f"it has {', '.join(known)}" if known else "it has none"
            raise InputError(f"the kernel has no {kind} named {name}: {choices}")


def bare_job(
    kernel: Kernel[OwnJob, Any, Any],
    mesh: tuple[int, int],
    arch: Preset,
    settings: Mapping[str, str],
) -> OwnJob:
    """A job with its settings, and no inputs."""
    if not isinstance(arch, kernel.preset_type):
        raise InputError(f"the kernel is for another machine than that of {arch.name}")
    check_names("setting", settings, kernel.settings)
    values = {name: setting.default for name, setting in kernel.settings.items()}
    for name, text in settings.items():
        try:
            values[name] = kernel.settings[name].parse(text)
        except ValueError as error:
            raise InputError(f"{name} cannot be {text!r}: {error}") from None
    return cast(OwnJob, kernel.job_type(*mesh, arch, values))


def make_job(
    kernel: Kernel[OwnJob, Any, Any],
    mesh: tuple[int, int],
    arch: Preset,
    settings: Mapping[str, str],
    files: Mapping[str, Path],
    seed: int,
) -> OwnJob:
    """A job on the user's files or, if there are none, on the kernel's example. Never a mix."""
    job = bare_job(kernel, mesh, arch, settings)
    check_names("input", files, kernel.inputs)
    if not files:
        example = call(kernel, "example", Mapping, job, np.random.default_rng(seed))
        return replace(job, inputs=example)
    for name, declared in kernel.inputs.items():
        if name not in files and not declared.optional:
            raise InputError(
                f"the input {name} ({declared.summary}) is missing: add --input {name}=FILE.npy, "
                "or give no inputs to run on random ones"
            )
    return replace(job, inputs={name: load_array(path) for name, path in files.items()})


def call(kernel: AnyKernel, name: str, returns: type, *arguments: Any) -> Any:
    """Call one of a kernel's functions, which being the user's may have the wrong shape."""
    function: Callable[..., Any] = getattr(kernel, name)
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        takes = ", ".join(type(argument).__name__ for argument in arguments)
        raise InputError(f"the kernel's {name} must be a function of ({takes})") from None
    try:
        result = function(*arguments)
    except MemoryError as error:
        raise InputError(f"the kernel's {name} does not fit in memory: {error}") from None
    if not isinstance(result, returns):
        raise InputError(
            f"the kernel's {name} must return a {returns.__name__}, not {type(result).__name__}"
        )
    return result


def build(kernel: AnyKernel, job: AnyJob) -> Any:
    """The program for a job."""
    return call(kernel, "build", kernel.program_type, job)


def compare(name: str, actual: NDArray[Any], expected: Expected) -> Comparison:
    try:
        common = _wide_enough(np.asarray(actual).dtype, np.asarray(expected.value).dtype)
        got, wanted = np.asarray(actual, common), np.asarray(expected.value, common)
        bound = np.broadcast_to(np.asarray(expected.bound, np.float64), wanted.shape)
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"for {name}, the kernel's run must give an array of numbers, and its expect "
            "an Expected(value, bound) whose bound fits the value"
        ) from None
    if got.shape != wanted.shape:
        return Comparison(0, 0, f"{name} has shape {got.shape}, but numpy gives {wanted.shape}")
    if not got.size:
        return Comparison(0, 0, None)
    finite = np.isfinite(got) & np.isfinite(wanted)
    errors = np.abs(np.where(finite, got, 0) - np.where(finite, wanted, 0))
    same = (got == wanted) | np.isnan(got) & np.isnan(wanted)
    wrong = ~(same | finite & (errors <= bound) | np.isposinf(bound) & np.isfinite(got))
    problem = None
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        problem = (
            f"{name} is wrong in {wrong.sum():,} of {wrong.size:,} elements: {name}{list(first)} "
            f"is {got[first]:.9g}, and numpy gives {wanted[first]:.9g} within {bound[first]:.3g}"
            f"{_out_of_range(np.asarray(actual)[first], wanted[first])}"
        )
    worst = errors.argmax()
    return Comparison(float(errors.flat[worst]), float(bound.flat[worst]), problem)


def _wide_enough(*types: np.dtype[Any]) -> DTypeLike:
    """float64 would drop an imaginary part, or the low bits of a 64-bit integer."""
    if any(each.kind == "c" for each in types):
        return np.complex128
    is_long = any(each.kind in "iu" and each.itemsize == 8 for each in types)
    return np.longdouble if is_long else np.float64


def _out_of_range(got: Any, wanted: Any) -> str:
    """The likely cause, if that is the range of the output's type."""
    if not isinstance(got, np.floating) or not np.isfinite(wanted):
        return ""
    if np.isfinite(got) and abs(got) >= np.finfo(got.dtype).smallest_normal:
        return ""
    cause = "underflowed" if np.isfinite(got) else "overflowed"
    return f". If a value {cause} {got.dtype.name}, scale the inputs or choose a wider type"


def least_cycles(kernel: AnyKernel, job: AnyJob) -> float:
    """What the work would take with every PE at the operation's full width."""
    work, widths = call(kernel, "work", Work, job), kernel.operation_widths(job)
    if work.operation not in widths:
        raise InputError(
            f"{work.operation} is no tensor operation: choose from {', '.join(widths)}"
        )
    return float(work.elements / (job.width * job.height * widths[work.operation]))


def execute(
    kernel: AnyKernel, job: AnyJob, device: Device, report: dict[str, Any]
) -> Mapping[str, Any]:
    """Run the job, fill in the report, and return the outputs."""
    least = least_cycles(kernel, job) if kernel.work else None
    start = time.perf_counter()
    try:
        with device:
            results: Mapping[str, Any] = call(kernel, "run", Mapping, job, device)
            report["events"] = device.event_totals()
    finally:
        checked = device.checked if device.lockstep else None
        report.update(checked=checked, seconds=round(time.perf_counter() - start, 3))
    report["cycles"] = device.cycles
    if least is not None and device.cycles:
        report["utilisation"] = least / device.cycles
    expect = partial(call, kernel, "expect", Mapping)
    expected = watched(expect, job, results) if report.get("inputs") else expect(job)
    problems = []
    for name in kernel.outputs:
        if name not in results or name not in expected:
            raise InputError(f"the kernel's run and expect must each give the output {name}")
        found = compare(name, results[name], expected[name])
        error, bound = (each if math.isfinite(each) else None for each in found[:2])
        report["outputs"][name] = {"error": error, "bound": bound}
        problems += [found.problem] if found.problem else []
    report.update(ok=not problems, failure="\n".join(problems) or None)
    return results
