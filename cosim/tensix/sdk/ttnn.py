"""The `ttnn` module. It is no file, so that it exists only where `install` was called."""

import sys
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
    specs,
    tensors,
)
from waferlab.cosim.tensix.sdk.checks import Missing
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.tensix.buffers import PAGE_ALIGNMENT, divide_up, round_up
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
        get_memory_config is_tensor_storage_on_device to_device to_layout""",
    creation: """allocate_tensor_on_device empty empty_like from_torch full full_like ones
        ones_like rand to_torch zeros zeros_like""",
    descriptors: """CBDescriptor CBFormatDescriptor CBIndex ComputeConfigDescriptor CoreType
        DataMovementConfigDescriptor DataMovementProcessor KernelBuildOptLevel KernelDescriptor
        MathFidelity NOC NOC_MODE ProgramDescriptor ReaderConfigDescriptor RuntimeArgs
        SemaphoreDescriptor TensorAccessorArgs TileDescriptor UnpackToDestMode
        WriterConfigDescriptor cb_descriptor_from_sharded_tensor get_cb_address
        merge_program_descriptors""",
    programs: "generic_op",
}


def _of_device(card: devices.Card) -> dict[str, object]:
    """The names that `ttnn.device` has too."""
    return {
        "Arch": devices.Arch,
        "Device": devices.MeshDevice,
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


def _module(name: str, contents: dict[str, object]) -> ModuleType:
    def refuse(wanted: str) -> NoReturn:
        hint = suggestion(wanted, contents) or f": {tensors.NO_LIBRARY}"
        raise Missing(f"{name}.{wanted} is not in waferlab's ttnn{hint}")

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
    of_device = _of_device(card)
    return _module("ttnn", contents | of_device | {"device": _module("ttnn.device", of_device)})


def install(card: devices.Card) -> None:
    """Make the module importable in this process, in place of any other of its name."""
    ttnn = module(card)
    sys.modules.update({"ttnn": ttnn, "ttnn.device": ttnn.device})
