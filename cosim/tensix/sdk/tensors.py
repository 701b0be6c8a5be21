"""`Tensor`, on the host or on the device, and the copies between the two."""

import enum
import weakref
from collections.abc import Sequence
from math import prod
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.cosim.tensix.sdk import pytorch
from waferlab.cosim.tensix.sdk.checks import Missing, expect
from waferlab.cosim.tensix.sdk.devices import MeshDevice
from waferlab.cosim.tensix.sdk.memory import MemoryConfig
from waferlab.cosim.tensix.sdk.specs import (
    DataType,
    Layout,
    Shape,
    TensorSpec,
    Tile,
    data_format,
    element_size,
    make_spec,
)
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.buffers import Buffer
from waferlab.firmware.tensix.encodings import value_type

NO_LIBRARY = "it has no library of operations. It runs your own kernels, through ttnn.generic_op"

_INFERRED = {
    "float64": DataType.FLOAT32,
    "float32": DataType.FLOAT32,
    "float16": DataType.BFLOAT16,
    "bfloat16": DataType.BFLOAT16,
    "int64": DataType.UINT32,
    "int32": DataType.INT32,
    "int16": DataType.UINT16,
    "uint32": DataType.UINT32,
    "uint16": DataType.UINT16,
    "uint8": DataType.UINT8,
    "bool": DataType.UINT8,
}


class StorageType(enum.Enum):
    HOST = 0
    DEVICE = 1


class Tensor:
    """Made from a PyTorch tensor or a numpy array, or from a flat list and then a shape."""

    spec: TensorSpec
    _data = b""  # on the host
    _device: MeshDevice | None = None
    _buffer: Buffer | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        if "data" in options or (arguments and isinstance(arguments[0], list | tuple)):
            self._from_list(*arguments, **options)
        else:
            self._from_array(*arguments, **options)

    def _from_list(
        self,
        data: Sequence[float],
        shape: Sequence[int],
        data_type: DataType,
        layout: Layout,
        device: MeshDevice | None = None,
        memory_config: MemoryConfig | None = None,
        tile: Tile | None = None,
        pad_value: float = 0,
    ) -> None:
        if len(data) != prod(Shape(shape)):
            raise InputError(f"{len(data)} values do not make a tensor of {Shape(shape)}")
        array = np.reshape(data, shape)
        self._from_array(array, data_type, device, layout, memory_config, pad_value=pad_value)

    def _from_array(
        self,
        tensor: Any,
        data_type: DataType | None = None,
        device: MeshDevice | None = None,
        layout: Layout | None = None,
        mem_config: MemoryConfig | None = None,
        tile: Tile | None = None,
        cq_id: int | None = None,
        pad_value: float | None = None,
    ) -> None:
        array, type_name = pytorch.as_array(tensor)
        if not (dtype := data_type or _INFERRED.get(type_name)):
            raise InputError(f"ttnn has no data type for {type_name}: give a dtype")
        spec = make_spec(array.shape, dtype, layout, mem_config if device else None)
        data = spec.paging.encode(_cast(array, dtype), pad_value or 0)
        self._place(spec, device)
        self._store(data)

    @classmethod
    def of(cls, spec: TensorSpec, device: MeshDevice | None, data: bytes | None = None) -> "Tensor":
        """Without `data`, a tensor on the device holds whatever its memory held."""
        tensor = cls.__new__(cls)
        tensor._place(spec, device)
        if data is not None:
            tensor._store(data)
        return tensor

    def _place(self, spec: TensorSpec, device: MeshDevice | None) -> None:
        self.spec = spec
        if device is not None:
            self._device = expect("device", device, MeshDevice)
            self._buffer = spec.paging.allocate(device.allocator)
            self._free = weakref.finalize(self, device.allocator.free, self._buffer)

    def _store(self, data: bytes) -> None:
        if self._device:
            self._device.chip.write(self.buffer, data)
        else:
            self._data = data

    def _load(self) -> bytes:
        return self._device.chip.read(self.buffer) if self._device else self._data

    def _pages_for(self, spec: TensorSpec) -> bytes:
        """Where the pages are cut alike, they keep their padding."""
        if spec.paging.page_shape == self.spec.paging.page_shape:
            return self._load()
        return spec.paging.encode(self.to_numpy())

    def copy_to(self, other: "Tensor") -> None:
        ours, theirs = ((each.shape, each.dtype, each.layout) for each in (self, other))
        if ours != theirs:
            raise InputError(f"a copy needs tensors that are alike, not {self} and {other}")
        other._store(self._pages_for(other.spec))

    @property
    def buffer(self) -> Buffer:
        if not self._device:
            raise InputError(f"{self} is on the host: give it a device, or use ttnn.to_device")
        if not self._buffer:
            raise InputError(f"{self} has been deallocated")
        return self._buffer

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def padded_shape(self) -> Shape:
        return Shape(self.spec.paging.padded_shape)

    @property
    def dtype(self) -> DataType:
        return self.spec.dtype

    @property
    def layout(self) -> Layout:
        return self.spec.layout

    @property
    def tile(self) -> Tile:
        return self.spec.tile

    def get_dtype(self) -> DataType:
        return self.dtype

    def get_layout(self) -> Layout:
        return self.layout

    def get_tile(self) -> Tile:
        return self.tile

    def memory_config(self) -> MemoryConfig:
        return self.spec.memory_config

    def is_sharded(self) -> bool:
        return self.memory_config().is_sharded()

    def volume(self) -> int:
        return prod(self.padded_shape)

    def logical_volume(self) -> int:
        return prod(self.shape)

    def element_size(self) -> int:
        return element_size(self.dtype)

    def device(self) -> MeshDevice | None:
        return self._device

    def storage_type(self) -> StorageType:
        return StorageType.DEVICE if self._device else StorageType.HOST

    def is_allocated(self) -> bool:
        return not self._device or (self._buffer is not None and self._device.is_open)

    def buffer_address(self) -> int:
        return self.buffer.address

    def buffer_num_pages(self) -> int:
        return self.buffer.pages

    def buffer_page_size(self) -> int:
        return self.buffer.page_bytes

    def buffer_aligned_page_size(self) -> int:
        return self.buffer.aligned_page_bytes

    def deallocate(self, force: bool = False) -> None:
        if self._device:
            self._free()
            self._buffer = None

    def to(
        self,
        device: MeshDevice | Layout,
        mem_config: MemoryConfig | None = None,
        cq_id: int | None = None,
    ) -> "Tensor":
        """Onto a device, or on the host into another layout."""
        if isinstance(device, Layout):
            return to_layout(self, device)
        if self._device:
            if mem_config not in (None, self.memory_config()):
                _no_operation("a move from one memory of the device to another")
            return self
        spec = make_spec(self.shape, self.dtype, self.layout, mem_config)
        return Tensor.of(spec, expect("device", device, MeshDevice), self._pages_for(spec))

    def cpu(self, blocking: bool = True, cq_id: int | None = None) -> "Tensor":
        spec = make_spec(self.shape, self.dtype, self.layout)
        return Tensor.of(spec, None, self._pages_for(spec))

    def to_numpy(self) -> NDArray[Any]:
        """Every kind of float comes as f32."""
        return self.spec.paging.decode(self._load())

    def to_list(self) -> Any:
        return self.to_numpy().tolist()

    def item(self) -> Any:
        if self.logical_volume() != 1:
            raise InputError(f"{self} is not one element")
        return self.to_numpy().item()

    def to_torch(self) -> Any:
        return pytorch.as_torch(self.to_numpy(), self.dtype is DataType.BFLOAT16)

    def to_torch_with_padded_shape(self) -> Any:
        array = self.spec.paging.decode(self._load(), padded=True)
        return pytorch.as_torch(array, self.dtype is DataType.BFLOAT16)

    def _operator(self, *_: object) -> NoReturn:
        _no_operation("an operator or an index on a tensor")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _operator
    __rtruediv__ = __matmul__ = __pow__ = __neg__ = __getitem__ = _operator
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _operator
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> NoReturn:
        raise Missing(f"Tensor.{name} is not in waferlab's ttnn: {NO_LIBRARY}")

    def __repr__(self) -> str:
        return f"ttnn.Tensor(shape={self.shape}, dtype={self.dtype}, layout={self.layout})"


def _no_operation(what: str) -> NoReturn:
    raise InputError(f"waferlab's ttnn cannot run {what}: {NO_LIBRARY}")


def _cast(array: NDArray[Any], dtype: DataType) -> ArrayLike:
    """As in ttnn, an integer may be rounded to a float, and a float may lose its fraction."""
    to_float = value_type(data_format(dtype)).kind == "f"
    if to_float and array.dtype.kind in "biu":
        return array.astype(np.float32)
    return np.trunc(array) if array.dtype.kind == "f" and not to_float else array


def to_layout(
    tensor: Tensor,
    layout: Layout,
    dtype: DataType | None = None,
    memory_config: MemoryConfig | None = None,
    *,
    pad_value: float = 0,
) -> Tensor:
    if not expect("tensor", tensor, Tensor).device():
        return Tensor(tensor.to_numpy(), dtype or tensor.dtype, None, layout, pad_value=pad_value)
    wanted = layout, dtype or tensor.dtype, memory_config or tensor.memory_config()
    if wanted != (tensor.layout, tensor.dtype, tensor.memory_config()):
        _no_operation("ttnn.to_layout on the device")
    return tensor


def to_device(
    tensor: Tensor,
    device: MeshDevice,
    memory_config: MemoryConfig | None = None,
    *,
    queue_id: int | None = None,
) -> Tensor:
    return expect("tensor", tensor, Tensor).to(device, memory_config)


def from_device(tensor: Tensor, blocking: bool = True, *, queue_id: int | None = None) -> Tensor:
    return expect("tensor", tensor, Tensor).cpu()


def copy_host_to_device_tensor(
    host_tensor: Tensor, device_tensor: Tensor, cq_id: int | None = None
) -> None:
    expect("device_tensor", device_tensor, Tensor).buffer_address()
    if expect("host_tensor", host_tensor, Tensor).device():
        raise InputError("host_tensor is on the device")
    host_tensor.copy_to(device_tensor)


def deallocate(tensor: Tensor, force: bool = True) -> None:
    expect("tensor", tensor, Tensor).deallocate()


def get_memory_config(tensor: Tensor) -> MemoryConfig:
    return expect("tensor", tensor, Tensor).memory_config()


def is_sharded(tensor: Tensor) -> bool:
    return get_memory_config(tensor).is_sharded()


def is_tensor_storage_on_device(tensor: Tensor) -> bool:
    return expect("tensor", tensor, Tensor).storage_type() is StorageType.DEVICE
