"""What a program runs on. The environment chooses the back end, whatever a script wishes."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from waferlab.cosim.run.ranges import parse_cycles, parse_pes
from waferlab.firmware.csl.sdklayout.parts import expect
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import PRESETS, Arch

_TRUTHS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


def _count(lowest: int) -> tuple[Callable[[str], int | None], str]:
    def read(text: str) -> int | None:
        digits = text.replace("_", "").replace(",", "")
        is_whole = digits.isdecimal() and len(digits) <= 20
        return int(digits) if is_whole and int(digits) >= lowest else None

    return read, f"a whole number from {lowest}"


def _truth(text: str) -> bool | None:
    return _TRUTHS.get(text.lower())


# For each argument of Device: how to read its variable, and what that must be.
_VARIABLES: dict[str, tuple[Callable[[str], object], str]] = {
    "backend": (str.lower, "a name"),
    "lockstep": (_truth, "1 or 0"),
    "seed": _count(0),
    "threads": _count(1),
    "max_cycles": _count(1),
    **dict.fromkeys(("waves", "report", "trace"), (str, "a file")),
    "port": (str, "a serial port"),
    "pes": (lambda text: parse_pes([text]), "PEs"),
    "window": (parse_cycles, "cycles"),
    "warn": (_truth, "1 or 0"),
    "races": _count(0),
}
_SPELLINGS = {"pes": "pe", "window": "cycles"}  # as the flags of `waferlab run` have them


def device_options() -> dict[str, Any]:
    """The arguments of Device that WAFERLAB_BACKEND and its kin give. An empty one is unset."""
    given = {option: _variable(option, *how) for option, how in _VARIABLES.items()}
    return {"max_cycles": None} | {name: each for name, each in given.items() if each is not None}


def _variable(option: str, read: Callable[[str], object], wanted: str) -> Any:
    name = f"WAFERLAB_{_SPELLINGS.get(option, option).upper()}"
    if not (text := os.environ.get(name, "").strip()):
        return None
    if (value := read(text)) is None:
        raise InputError(f"{name} must be {wanted}, not {text!r}")
    return value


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
