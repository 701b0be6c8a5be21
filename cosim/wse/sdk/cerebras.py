"""The `cerebras` package. It is no folder, so that it exists only where `install` was called."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any, NoReturn

from waferlab.cosim.wse.sdk import platform, sdk_utils
from waferlab.cosim.wse.sdk.artifacts import SdkCompileArtifacts
from waferlab.cosim.wse.sdk.commands import Task
from waferlab.cosim.wse.sdk.debug import debug_util
from waferlab.cosim.wse.sdk.layout import SdkLayout
from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.cosim.wse.sdk.tensors import MemcpyDataType, MemcpyOrder
from waferlab.firmware.csl.sdklayout import parts
from waferlab.firmware.csl.sdklayout.region import CodeRegion, PortHandle
from waferlab.firmware.errors import InputError

_ELF = "reads Cerebras's ELF files, which waferlab does not make: use debug_util or read_symbol"
_APPLIANCE = (
    "talks to a Cerebras appliance, which waferlab cannot: compile with cslc, "
    "and use the SdkRuntime of cerebras.sdk.runtime.sdkruntimepybind"
)


class _Unsupported:
    """A name that can be imported, and says what is missing when it is used."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __call__(self, *_arguments: object, **_options: object) -> NoReturn:
        raise InputError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else InputError(self._message)


def _named(*things: Any) -> dict[str, object]:
    return {each.__name__: each for each in things}


def _lacking(reason: str, names: str) -> dict[str, object]:
    return {name: _Unsupported(f"{name} {reason}") for name in names.split()}


_UTILITIES = _named(sdk_utils.calculate_cycles, sdk_utils.input_array_to_u32, sdk_utils.memcpy_view)
_MODULES = {
    "cerebras.sdk.runtime.sdkruntimepybind": (
        _named(SdkRuntime, Task, MemcpyDataType, MemcpyOrder)
        | _named(platform.SdkTarget, platform.SimfabConfig, platform.SdkExecutionPlatform)
        | _named(platform.get_platform, platform.get_simulator, platform.get_system)
        | _named(SdkLayout, SdkCompileArtifacts, CodeRegion, PortHandle, parts.FP16TYPE)
        | _named(parts.Color, parts.Edge, parts.Route, parts.RoutingPosition)
        | _named(parts.EdgeRouteInfo, parts.get_edge_routing)
    ),
    "cerebras.sdk.sdk_utils": _UTILITIES,
    "cerebras.sdk.debug.debug_util": _named(debug_util),
    "cerebras.geometry.geometry": _named(parts.IntRectangle, parts.IntVector),
    "cerebras.elf.cself": _lacking(_ELF, "ELFMemory"),
    "cerebras.sdk.client": _lacking(_APPLIANCE, "SdkCompiler SdkLauncher SdkRuntime"),
    "cerebras.sdk.client.sdk_utils": _UTILITIES,
    "cerebras.appliance.pb.sdk.sdk_common_pb2": _named(MemcpyDataType, MemcpyOrder),
}


def install() -> None:
    """Make the package importable in this process, in place of any other of its name."""
    made: dict[str, ModuleType] = {}

    def module(name: str) -> ModuleType:
        if name not in made:
            made[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
            parent, _, own = name.rpartition(".")
            if parent:
                setattr(module(parent), own, made[name])
        return made[name]

    for name, contents in _MODULES.items():
        vars(module(name)).update(contents)
    sys.modules.update(made)
