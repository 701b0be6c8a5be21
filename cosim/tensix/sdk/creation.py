"""The calls that make tensors. The host fills them, so they take none of the chip's cycles."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from waferlab.cosim.tensix.sdk.checks import expect, refuse
from waferlab.cosim.tensix.sdk.devices import MeshDevice
from waferlab.cosim.tensix.sdk.memory import MemoryConfig
from waferlab.cosim.tensix.sdk.specs import DataType, Layout, Shape, TensorSpec, Tile, make_spec
from waferlab.cosim.tensix.sdk.tensors import Tensor
from waferlab.firmware.errors import InputError


def from_torch(
    tensor: Any,
    dtype: DataType | None = None,
    *,
    spec: TensorSpec | None = None,
    tile: Tile | None = None,
    pad_value: float | None = None,
    layout: Layout | None = None,
    device: MeshDevice | None = None,
    memory_config: MemoryConfig | None = None,
    mesh_mapper: object = None,
    cq_id: int | None = None,
    preserve_nan_values: bool = False,
    col_tilize: bool = False,
    enable_bfloat_opt: bool = False,
) -> Tensor | None:
    refuse(mesh_mapper=mesh_mapper, col_tilize=col_tilize)
    if tensor is None:
        return None
    if spec:
        if dtype or layout or memory_config or tile:
            raise InputError("a spec takes the place of dtype, layout, memory_config and tile")
        if spec.shape != tensor.shape:
            raise InputError(f"the spec has {spec.shape}, but the tensor {Shape(tensor.shape)}")
        dtype, layout, memory_config = spec.dtype, spec.layout, spec.memory_config
    return Tensor(
        tensor=tensor,
        data_type=dtype,
        device=device,
        layout=layout,
        mem_config=memory_config,
        pad_value=pad_value,
    )


def as_tensor(
    tensor: Any,
    dtype: DataType | None = None,
    *,
    cache_file_name: object = None,
    preprocess: object = None,
    **options: Any,
) -> Tensor | None:
    refuse(cache_file_name=cache_file_name, preprocess=preprocess)
    return from_torch(tensor, dtype, **options)


def to_torch(
    tensor: Tensor,
    dtype: Any = None,
    *,
    torch_rank: int | None = None,
    mesh_composer: object = None,
    device: MeshDevice | None = None,
    cq_id: int | None = None,
) -> Any:
    refuse(mesh_composer=mesh_composer)
    result = expect("tensor", tensor, Tensor).to_torch()
    if torch_rank is not None and torch_rank < tensor.shape.rank:
        result = result.reshape(tensor.shape.to_rank(torch_rank))
    return result if dtype is None else result.to(dtype)


def allocate_tensor_on_device(*arguments: Any, **options: Any) -> Tensor:
    """Takes a TensorSpec and a device, or else what `empty` takes."""

    def by_spec(tensor_spec: TensorSpec, mesh_device: MeshDevice) -> Tensor:
        return Tensor.of(tensor_spec, expect("mesh_device", mesh_device, MeshDevice))

    def by_parts(
        shape: Sequence[int],
        dtype: DataType,
        layout: Layout,
        mesh_device: MeshDevice,
        memory_config: MemoryConfig | None = None,
    ) -> Tensor:
        return empty(shape, dtype, layout, mesh_device, memory_config)

    if "tensor_spec" in options or (arguments and isinstance(arguments[0], TensorSpec)):
        return by_spec(*arguments, **options)
    return by_parts(*arguments, **options)


def empty(
    shape: Sequence[int],
    dtype: DataType = DataType.BFLOAT16,
    layout: Layout | None = None,
    device: MeshDevice | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    spec = make_spec(shape, dtype, layout, memory_config)
    return Tensor.of(spec, expect("device", device, MeshDevice))


def full(
    shape: Sequence[int],
    fill_value: float,
    dtype: DataType | None = None,
    layout: Layout | None = None,
    device: MeshDevice | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    spec = make_spec(shape, dtype or DataType.BFLOAT16, layout, memory_config if device else None)
    if device:  # a shape that cannot fit is refused before the host runs out of memory
        Tensor.of(spec, device).deallocate()
    array = np.broadcast_to(fill_value, spec.shape)
    return Tensor(array, spec.dtype, device, spec.layout, memory_config)


def zeros(shape: Sequence[int], *arguments: Any, **options: Any) -> Tensor:
    return full(shape, 0, *arguments, **options)


def ones(shape: Sequence[int], *arguments: Any, **options: Any) -> Tensor:
    return full(shape, 1, *arguments, **options)


def _like(
    make: Any,
    tensor: Tensor,
    dtype: DataType | None = None,
    layout: Layout | None = None,
    device: MeshDevice | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    made: Tensor = make(
        expect("tensor", tensor, Tensor).shape,
        dtype=dtype or tensor.dtype,
        layout=layout or tensor.layout,
        device=device or tensor.device(),
        memory_config=memory_config or tensor.memory_config(),
    )
    return made


empty_like, zeros_like, ones_like = (partial(_like, each) for each in (empty, zeros, ones))


def full_like(tensor: Tensor, fill_value: float, *arguments: Any, **options: Any) -> Tensor:
    return _like(partial(full, fill_value=fill_value), tensor, *arguments, **options)


def rand(
    shape: Sequence[int],
    device: MeshDevice,
    *,
    dtype: DataType = DataType.BFLOAT16,
    layout: Layout = Layout.TILE,
    memory_config: MemoryConfig | None = None,
    low: float = 0.0,
    high: float = 1.0,
    seed: int = 0,
) -> Tensor:
    """Uniform from `low` up to `high`. Without a seed, the run's own seeds a stream of tensors."""
    empty(shape, dtype, layout, device, memory_config).deallocate()  # as in `full`
    random = np.random.default_rng(seed) if seed else device.random
    values = np.asarray(low + (high - low) * random.random(Shape(shape), np.float32), np.float32)
    if dtype is DataType.BFLOAT16:  # rounding up could reach `high`
        values = (values.view(np.uint32) >> 16 << 16).view(np.float32)
    return Tensor(values, dtype, device, layout, memory_config)
