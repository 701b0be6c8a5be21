"""Global semaphores, which keep their values from one launch to the next."""

from dataclasses import dataclass

import numpy as np

from waferlab.cosim.tensix.sdk.checks import expect, whole
from waferlab.cosim.tensix.sdk.cores import CoreRangeSet
from waferlab.cosim.tensix.sdk.creation import empty
from waferlab.cosim.tensix.sdk.devices import MeshDevice
from waferlab.cosim.tensix.sdk.memory import BufferType, MemoryConfig, ShardSpec, TensorMemoryLayout
from waferlab.cosim.tensix.sdk.specs import DataType
from waferlab.cosim.tensix.sdk.tensors import Tensor
from waferlab.firmware.errors import InputError


@dataclass(frozen=True, eq=False)
class GlobalSemaphore:
    words: Tensor  # one on each of its cores


def create_global_semaphore(
    mesh_device: MeshDevice,
    cores: CoreRangeSet,
    initial_value: int,
    buffer_type: BufferType = BufferType.L1,
) -> GlobalSemaphore:
    shards = ShardSpec(expect("cores", cores, CoreRangeSet), (1, 1))
    config = MemoryConfig(TensorMemoryLayout.HEIGHT_SHARDED, buffer_type, shards)
    if config.kind != "l1":
        raise InputError("a global semaphore must lie in L1")
    shape = cores.num_cores(), 1
    semaphore = GlobalSemaphore(empty(shape, DataType.UINT32, None, mesh_device, config))
    reset_global_semaphore_value(semaphore, initial_value)
    return semaphore


def get_global_semaphore_address(global_semaphore: GlobalSemaphore) -> int:
    return expect("global_semaphore", global_semaphore, GlobalSemaphore).words.buffer_address()


def reset_global_semaphore_value(global_semaphore: GlobalSemaphore, reset_value: int) -> None:
    words = expect("global_semaphore", global_semaphore, GlobalSemaphore).words
    values = np.full(words.shape, whole("a semaphore's value", reset_value))
    Tensor(values, words.dtype).copy_to(words)
