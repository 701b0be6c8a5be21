"""`generic_op`, which turns descriptors into a `Program` and launches it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from waferlab.cosim.tensix.sdk import descriptors
from waferlab.cosim.tensix.sdk.checks import expect, expect_each, whole, wholes
from waferlab.cosim.tensix.sdk.cores import CoreRangeSet
from waferlab.cosim.tensix.sdk.descriptors import (
    CBDescriptor,
    CBFormatDescriptor,
    KernelDescriptor,
    ProgramDescriptor,
    SemaphoreDescriptor,
)
from waferlab.cosim.tensix.sdk.specs import data_format
from waferlab.cosim.tensix.sdk.tensors import Tensor
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import BUFFERS
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.program import (
    CircularBuffer,
    ComputeConfig,
    KernelSpec,
    PageFormat,
    Program,
    Role,
    Semaphore,
    Source,
)

ROOT_VARIABLES = "TT_METAL_KERNEL_PATH", "TT_METAL_RUNTIME_ROOT", "TT_METAL_HOME"
_INCLUDED = ".", "ttnn", "ttnn/cpp"  # below a root. Its own device headers are left out


def generic_op(io_tensors: Sequence[Tensor], program_descriptor: ProgramDescriptor) -> Tensor:
    """Run the program to its end, and return the last of the tensors."""
    if not isinstance(io_tensors, list | tuple) or not io_tensors:
        raise InputError("io_tensors must be a list of tensors, with the output last")
    for each in io_tensors:
        expect("each of io_tensors", each, Tensor).buffer_address()
    output: Tensor = io_tensors[-1]
    device = output.device()
    if device is None or any(each.device() is not device for each in io_tensors):
        raise InputError("io_tensors must all be on the device that is open")
    device.launch(as_program(program_descriptor, device.floorplan))
    return output


def as_program(descriptor: ProgramDescriptor, floorplan: Floorplan) -> Program:
    expect("program_descriptor", descriptor, ProgramDescriptor)
    kernels = expect_each("kernels", descriptor.kernels, KernelDescriptor)
    semaphores = expect_each("semaphores", descriptor.semaphores, SemaphoreDescriptor)
    return Program(
        floorplan.arch,
        floorplan.width,
        floorplan.height,
        kernels=[_kernel(each, number) for number, each in enumerate(kernels)],
        buffers=[*map(_buffer, expect_each("cbs", descriptor.cbs, CBDescriptor))],
        semaphores=[_semaphore(each, number) for number, each in enumerate(semaphores)],
    )


def _workers(cores: CoreRangeSet) -> list[PE]:
    return expect("core_ranges", cores, CoreRangeSet).workers()


def _roots() -> list[Path]:
    return [Path(text) for name in ROOT_VARIABLES if (text := os.environ.get(name))]


def _source(kernel: KernelDescriptor, number: int) -> Source:
    if kernel.source_type is KernelDescriptor.SourceType.SOURCE_CODE:
        return Source(Path(f"kernel_{number}.cpp"), str(kernel.kernel_source))
    if "\n" in (name := str(kernel.kernel_source)):
        raise InputError("a kernel that is given as text needs the source_type SOURCE_CODE")
    for folder in Path(), *_roots():
        if os.path.isfile(path := folder / name):  # noqa: PTH113 (Path's raises for a long name)
            return Source(path)
    raise InputError(
        f"there is no kernel {name!r}. A relative path starts in the current folder, "
        f"or in one that is named by {', '.join(ROOT_VARIABLES[:-1])} or {ROOT_VARIABLES[-1]}"
    )


def _pairs(name: str, pairs: Any) -> dict[str, Any]:
    try:
        return {str(key): value for key, value in dict(pairs).items()}
    except (TypeError, ValueError):
        raise InputError(f"{name} must be pairs of a name and a value, not {pairs!r}") from None


def _processor(config: descriptors.Config | None) -> dict[str, Any]:
    """The fields of a KernelSpec that say which core runs it, and how."""
    match config:
        case descriptors.ReaderConfigDescriptor():
            return {"role": Role.READER}
        case descriptors.WriterConfigDescriptor():
            return {"role": Role.WRITER}
        case descriptors.DataMovementConfigDescriptor():
            processor = expect("processor", config.processor, descriptors.DataMovementProcessor)
            noc = expect("noc", config.noc, descriptors.NOC)
            return {"role": (Role.WRITER, Role.READER)[processor.value], "noc": noc.value}
        case descriptors.ComputeConfigDescriptor():
            fidelity = expect("math_fidelity", config.math_fidelity, descriptors.MathFidelity)
            exact = descriptors.UnpackToDestMode.UnpackToDestFp32
            given = expect_each("unpack_to_dest_mode", config.unpack_to_dest_mode, type(exact))
            modes = enumerate(given[:BUFFERS])  # scripts give 64, as Blackhole needs
            compute = ComputeConfig(
                phases=max(fidelity.value, 1),
                fp32_dst=bool(config.fp32_dest_acc_en),
                whole_dst=bool(config.dst_full_sync_en),
                approximate=bool(config.math_approx_mode),
                exact_buffers=frozenset(number for number, mode in modes if mode is exact),
            )
            return {"role": Role.COMPUTE, "compute": compute}
    raise InputError(f"a kernel needs a config such as ReaderConfigDescriptor(), not {config!r}")


def _kernel(kernel: KernelDescriptor, number: int) -> KernelSpec:
    workers = _workers(kernel.core_ranges)
    named = _pairs("named_compile_time_args", kernel.named_compile_time_args)
    below_roots = [root / each for root in _roots() for each in _INCLUDED]
    by_core = kernel.runtime_args.by_core
    return KernelSpec(
        source=_source(kernel, number),
        workers=workers,
        compile_args=wholes("compile_time_args", kernel.compile_time_args),
        named_args={name: whole(name, value) for name, value in named.items()},
        defines={name: str(value) for name, value in _pairs("defines", kernel.defines).items()},
        include_paths=[
            *map(Path, kernel.compiler_include_paths),
            *filter(Path.is_dir, below_roots),
        ],
        # Scripts fill one table for kernels that each have only some of its cores.
        runtime_args={pe: wholes("runtime_args", by_core[pe]) for pe in workers if pe in by_core},
        common_args=wholes("common_runtime_args", kernel.common_runtime_args),
        **_processor(kernel.config),
    )


def _buffer(descriptor: CBDescriptor) -> CircularBuffer:
    size = whole("total_size", descriptor.total_size)
    formats = {}
    for each in expect_each(
        "format_descriptors", descriptor.format_descriptors, CBFormatDescriptor
    ):
        if (number := whole("buffer_index", each.buffer_index)) in formats:
            raise InputError(f"format_descriptors has the buffer_index {number} twice")
        page = PageFormat(data_format(each.data_format), whole("page_size", each.page_size))
        formats[number] = page
    address = None
    if descriptor.tensor is not None:
        offset, room = descriptor.address_offset, descriptor.tensor.buffer.bank_bytes
        if not 0 <= offset <= room - size:
            raise InputError(
                f"a circular buffer of {size:,} bytes at the offset {offset:,} "
                f"does not lie within its tensor's shard of {room:,} bytes"
            )
        address = descriptors.get_cb_address(descriptor)
    workers = _workers(descriptor.core_ranges)
    return CircularBuffer(workers=workers, size=size, formats=formats, address=address)


def _semaphore(descriptor: SemaphoreDescriptor, number: int) -> Semaphore:
    return Semaphore(
        number=number if descriptor.id is None else whole("a semaphore's id", descriptor.id),
        workers=_workers(descriptor.core_ranges),
        initial=whole("initial_value", descriptor.initial_value),
    )
