"""What a system call is given, and how it is declared."""

import ctypes
import errno
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, TypeVar

from waferlab.cosim.sunway import diagnose
from waferlab.cosim.sunway.host.network import Network
from waferlab.cosim.sunway.host.process import Process
from waferlab.cosim.sunway.launched import Launched
from waferlab.cosim.sunway.space import Space
from waferlab.firmware.errors import RunError
from waferlab.firmware.sunway.floorplan import Core

# How a parameter takes its register. A plain `int` is an address or a size, without a sign.
Int = Annotated[int, ctypes.c_int32]
Long = Annotated[int, ctypes.c_int64]
Handler = TypeVar("Handler", bound=Callable[..., int | None])

_PATH_MAX = 4096


class Exit(Exception):
    """A rank ends with that status, and with `ends_job` so do the others."""

    def __init__(self, status: int, *, ends_job: bool = False) -> None:
        super().__init__(status)
        self.status, self.ends_job = status, ends_job


@dataclass
class Caller:
    launched: Launched
    process: Process
    core: Core
    network: Network
    resumes_at: int = 0  # the cycle until which the call holds the core

    @cached_property
    def space(self) -> Space:
        return self.process.rank.space(self.core.number)

    def descriptor(self, number: int) -> int:
        """The host's own, for one of the program's."""
        return self.process.file(number).descriptor

    def path(self, address: int) -> bytes:
        if len(path := self.space.string(address, _PATH_MAX)) == _PATH_MAX:
            raise OSError(errno.ENAMETOOLONG, "")
        return path

    def refusal(self, what: str) -> RunError:
        return diagnose.refusal(self.launched, self.process.rank, self.core, what)


class Calls:
    """A decorator that gives a function the numbers of its calls. A result of None is 0."""

    def __init__(self) -> None:
        self.handlers: dict[int, Callable[[Caller, list[int]], int | None]] = {}

    def __call__(self, *numbers: int) -> Callable[[Handler], Handler]:
        def declare(function: Handler) -> Handler:
            _, *parameters = inspect.signature(function).parameters.values()
            kinds = [
                getattr(p.annotation, "__metadata__", [ctypes.c_uint64])[0] for p in parameters
            ]

            def handle(caller: Caller, registers: list[int]) -> int | None:
                values = (kind(each).value for kind, each in zip(kinds, registers, strict=False))
                return function(caller, *values)

            self.handlers |= dict.fromkeys(numbers, handle)
            return function

        return declare
