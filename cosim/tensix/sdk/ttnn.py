"""The `ttnn` module. It is no file, so that it exists only where `install` was called."""

import sys
from collections.abc import Iterable
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import NoReturn

from waferlab.cosim.tensix.sdk import (
    cores,
    creation,
    descriptors,
    devices,
    memory,
    programs,
    semaphores,
    specs,
    tensors,
)
from waferlab.cosim.tensix.sdk.checks import Missing, MissingModule
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.tensix.buffers import PAGE_ALIGNMENT, divide_up
from waferlab.firmware.tensix.commands import TILE_SIDE
from waferlab.firmware.tensix.memory_map import RESERVED_BYTES

_OFFERED = {
    cores: """CoreCoord CoreGrid CoreRange CoreRangeSet corerange_to_cores grid_to_cores
        num_cores_to_corerangeset num_cores_to_corerangeset_in_subcoregrids split_work_to_cores""",
    memory: """BufferType DRAM_MEMORY_CONFIG L1_MEMORY_CONFIG MemoryConfig ShardOrientation
        ShardSpec ShardStrategy TensorMemoryLayout create_sharded_memory_config""",
    specs: "DataType Layout Shape TensorSpec Tile element_size tile_size",
    devices: "Arch MeshDevice synchronize_device",
    tensors: """StorageType Tensor copy_host_to_device_tensor deallocate from_device
        get_memory_config is_sharded is_tensor_storage_on_device to_device to_layout""",
    creation: """allocate_tensor_on_device as_tensor empty empty_like from_torch full full_like
        ones ones_like rand to_torch zeros zeros_like""",
    descriptors: """CBDescriptor CBFormatDescriptor CBIndex ComputeConfigDescriptor CoreType
        DataMovementConfigDescriptor DataMovementProcessor KernelBuildOptLevel KernelDescriptor
        MathFidelity NOC NOC_MODE ProgramDescriptor ReaderConfigDescriptor RuntimeArgs
        SemaphoreDescriptor TensorAccessorArgs TileDescriptor UnpackToDestMode
        WriterConfigDescriptor cb_descriptor_from_sharded_tensor get_cb_address
        merge_program_descriptors""",
    semaphores: "create_global_semaphore get_global_semaphore_address reset_global_semaphore_value",
    programs: "generic_op",
}


def _of_device(card: devices.Card) -> dict[str, object]:
    """The names that `ttnn.device` has too."""
    return {
        "Arch": devices.Arch,
        "Device": devices.MeshDevice,
        "DispatchCoreAxis": devices.DispatchCoreAxis,
        "DispatchCoreConfig": devices.DispatchCoreConfig,
        "DispatchCoreType": devices.DispatchCoreType,
        "ReadDeviceProfiler": devices.synchronize_device,  # profiler zones record nothing
        "open_device": card.open_device,
        "close_device": card.close_device,
        "CreateDevice": card.open_device,
        "CloseDevice": card.close_device,
        "manage_device": card.manage_device,
        "synchronize_device": devices.synchronize_device,
        "GetNumAvailableDevices": lambda: 1,
        "get_num_devices": lambda: 1,
        "get_arch_name": lambda: "wormhole_b0",
        "is_wormhole_b0": lambda device=None: True,
        "is_blackhole": lambda device=None: False,
        "get_dram_alignment": lambda: PAGE_ALIGNMENT["dram"],
        "get_l1_alignment": lambda: PAGE_ALIGNMENT["l1"],
        "get_max_worker_l1_unreserved_size": lambda: card.floorplan.arch.l1_bytes - RESERVED_BYTES,
    }


def _lacking(module: str, wanted: str, offered: Iterable[str]) -> str:
    hint = suggestion(wanted, offered) or f": {tensors.NO_LIBRARY}"
    return f"{module}.{wanted} is not in waferlab's ttnn{hint}"


class _Refuser(MetaPathFinder):
    """Python asks for a submodule when `from ttnn import name` finds no such name."""

    def find_spec(self, fullname: str, *_: object, **__: object) -> None:
        parent, _dot, wanted = fullname.rpartition(".")
        if parent in ("ttnn", "ttnn.device"):
            raise MissingModule(_lacking(parent, wanted, sys.modules[parent].__all__))


def _module(name: str, contents: dict[str, object]) -> ModuleType:
    def refuse(wanted: str) -> NoReturn:
        raise Missing(_lacking(name, wanted, contents))

    module = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(contents, __getattr__=refuse, __all__=[*contents])
    return module


def module(card: devices.Card) -> ModuleType:
    """A `ttnn` whose one device is on that card."""
    contents = {
        name: getattr(home, name) for home, names in _OFFERED.items() for name in names.split()
    }
    contents |= {each.name.lower(): each for each in specs.DataType}
    contents |= {f"{each.name}_LAYOUT": each for each in specs.Layout}
    for layout in memory.TensorMemoryLayout:
        if (config := memory.MemoryConfig(layout, memory.BufferType.L1)).is_sharded():
            contents[f"L1_{layout.name}_MEMORY_CONFIG"] = config
    contents |= {"TILE_SIZE": TILE_SIDE, "divup": divide_up, "roundup": round_up}
    contents |= {
        "DEVICE_STORAGE_TYPE": tensors.StorageType.DEVICE,
        "MeshShape": devices.mesh_shape,
        "open_mesh_device": card.open_mesh_device,
        "close_mesh_device": card.close_device,
    }
    of_device = _of_device(card)
    return _module("ttnn", contents | of_device | {"device": _module("ttnn.device", of_device)})


def install(card: devices.Card) -> None:
    """Make the module importable in this process, in place of any other of its name."""
    ttnn = module(card)
    sys.modules.update({"ttnn": ttnn, "ttnn.device": ttnn.device})
    sys.meta_path.append(_Refuser())
