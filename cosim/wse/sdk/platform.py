"""What a program runs on. The environment chooses the back end, whatever a script wishes."""

import os
from dataclasses import dataclass
from enum import Enum

from waferlab.firmware.csl.sdklayout.parts import expect
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import PRESETS, Arch


def refuse_system(cmaddr: str | None) -> None:
    if cmaddr:
        raise InputError(f"waferlab cannot reach a Cerebras system, so leave out cmaddr ({cmaddr})")


class SdkTarget(Enum):
    WSE2 = 2
    WSE3 = 3

    @property
    def arch(self) -> Arch:
        return PRESETS[self.name.lower()]


@dataclass
class SimfabConfig:
    num_threads: int = 16
    suppress_trace: bool = False
    dump_core: bool = False
    core_path: str | os.PathLike[str] | None = None


@dataclass(frozen=True)
class SdkExecutionPlatform:
    config: SimfabConfig
    target: SdkTarget  # what an SdkLayout compiles for. A run takes the program's own

    def is_simulation(self) -> bool:
        return True

    def is_system(self) -> bool:
        return False


def get_platform(
    cmaddr: str | None = None, config: SimfabConfig | None = None, target: SdkTarget | None = None
) -> SdkExecutionPlatform:
    refuse_system(cmaddr)
    return SdkExecutionPlatform(
        expect("config", config or SimfabConfig(), SimfabConfig),
        expect("target", target or SdkTarget.WSE3, SdkTarget),
    )


def get_simulator(
    config: SimfabConfig | None = None, target: SdkTarget | None = None
) -> SdkExecutionPlatform:
    return get_platform(None, config, target)


def get_system(cmaddr: str) -> SdkExecutionPlatform:
    raise InputError(f"waferlab cannot reach a Cerebras system ({cmaddr}): use get_simulator")
