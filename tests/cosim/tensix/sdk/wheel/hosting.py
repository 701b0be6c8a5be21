"""A short way to describe a program, over the calls of `ttnn`."""

import struct

import torch

from waferlab.cosim.tensix.sdk.devices import Card, n150
from waferlab.cosim.tensix.sdk.ttnn import module
from waferlab.firmware.tensix.arch import SMALL


def randn(*shape):
    return torch.randn(shape).bfloat16()


def bits(value):
    return struct.unpack("<I", struct.pack("<f", value))[0]


def close(actual, expected, tolerance=2**-7):
    """By default within a step of BF16, for an element's size or for the typical one."""
    expected = expected.float()
    typical = expected.abs().mean().item()
    torch.testing.assert_close(actual.float(), expected, rtol=tolerance, atol=tolerance * typical)


class Host:
    """A tensor stands for its accessor among compile-time arguments, and else for its address.

    Runtime arguments are a list, or a function of the numbers that `work` has for each core.
    """

    def __init__(self, folder):
        self.folder, self.card = folder, Card(n150(SMALL))
        self.ttnn = module(self.card)
        self.device = self.ttnn.open_device(device_id=0)
        self.program = self.ttnn.ProgramDescriptor()
        self.use_grid(1, 1)

    def use_grid(self, width, height):
        """Each core's numbers are its x and y."""
        self.cores = self.ttnn.num_cores_to_corerangeset(width * height, (width, height))
        self.work = {(x, y): (x, y) for x in range(width) for y in range(height)}

    def split(self, units):
        """Each core's numbers are how many units it has, and its first."""
        ttnn, first, self.work = self.ttnn, 0, {}
        _, self.cores, *groups, more, fewer = ttnn.split_work_to_cores(ttnn.CoreCoord(2, 2), units)
        for group, count in zip(groups, (more, fewer), strict=True):
            for core in ttnn.corerange_to_cores(group):
                self.work[core], first = (count, first), first + count

    def noc(self, x, y):
        core = self.device.worker_core_from_logical_core((x, y))
        return core.x, core.y

    def tensor(self, values, dtype=None, *, tiled=True, memory=None):
        layout = self.ttnn.TILE_LAYOUT if tiled else self.ttnn.ROW_MAJOR_LAYOUT
        return self.ttnn.from_torch(
            values, dtype, layout=layout, device=self.device, memory_config=memory
        )

    def output(self, *shape, dtype=None, **options):
        """It starts with a value that no test expects."""
        return self.tensor(torch.full(shape, 77), dtype or self.ttnn.bfloat16, **options)

    def sharded(self, shape, strategy, width=1, height=1):
        grid, strategy = self.ttnn.CoreGrid(x=width, y=height), self.ttnn.ShardStrategy[strategy]
        return self.ttnn.create_sharded_memory_config(shape, grid, strategy)

    def buffers(self, *numbers, pages=2, dtype=None, page_bytes=None, shared=False):
        ttnn = self.ttnn
        dtype = dtype or ttnn.bfloat16
        size = page_bytes or ttnn.tile_size(dtype)
        formats = [ttnn.CBFormatDescriptor(number, dtype, size) for number in numbers]
        for together in [formats] if shared else ([each] for each in formats):
            self.program.cbs.append(ttnn.CBDescriptor(pages * size, self.cores, together))

    def buffer_in(self, number, tensor):
        self.program.cbs.append(self.ttnn.cb_descriptor_from_sharded_tensor(number, tensor))

    def reader(self, name, *arguments, **options):
        self._kernel(self.ttnn.ReaderConfigDescriptor(), name, *arguments, **options)

    def writer(self, name, *arguments, **options):
        self._kernel(self.ttnn.WriterConfigDescriptor(), name, *arguments, **options)

    def compute(self, name, *arguments, fp32=False, exact=False, **options):
        config = self.ttnn.ComputeConfigDescriptor(fp32_dest_acc_en=fp32 or exact)
        if exact:
            config.unpack_to_dest_mode = [self.ttnn.UnpackToDestMode.UnpackToDestFp32] * 32
        self._kernel(config, name, *arguments, **options)

    def run(self, *tensors):
        return self.ttnn.to_torch(self.ttnn.generic_op(tensors, self.program))

    def _kernel(self, config, name, fixed=(), runtime=(), *, named=(), defines=()):
        """A name is an operation's folder, and then the file, wherever that lies below it."""
        ttnn = self.ttnn
        operation, _, file = name.rpartition("/")
        (path,) = (self.folder / "operations" / operation).rglob(f"{file}.cpp")
        compile_time_args = []
        for each in fixed:
            is_tensor = isinstance(each, ttnn.Tensor)
            compile_time_args += (
                ttnn.TensorAccessorArgs(each).get_compile_time_args() if is_tensor else [each]
            )
        runtime_args = ttnn.RuntimeArgs()
        for core, numbers in self.work.items():
            values = runtime(*numbers) if callable(runtime) else runtime
            runtime_args.append(
                core,
                [
                    each.buffer_address() if isinstance(each, ttnn.Tensor) else each
                    for each in values
                ],
            )
        kernel = ttnn.KernelDescriptor(
            kernel_source=str(path),
            core_ranges=self.cores,
            compile_time_args=compile_time_args,
            named_compile_time_args=[*dict(named).items()],
            defines=[*dict(defines).items()],
            runtime_args=runtime_args,
            config=config,
        )
        self.program.kernels.append(kernel)
