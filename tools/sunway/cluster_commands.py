"""The commands that `sw_env` puts on PATH. Each runs this module with its name as an argument."""

import os
import sys
from collections.abc import Callable
from importlib import import_module

from waferlab.firmware.errors import InputError, RunError

_C = "sw5cc", "sw5cc.new", "sw5cc.old", "swcc", "sw5gcc", "swgcc", "mpicc", "mpiswgcc"
_CXX = "sw5CC", "sw5CC.new", "swCC", "sw5c++", "sw5g++", "swg++", "mpiCC", "mpicxx", "mpic++"
_FORTRAN = "sw5f90", "sw5f77", "sw5gfortran", "swgfortran", "swafort", "mpif77", "mpif90", "mpifort"
_WHEEL_TOOLS = {
    prefix + name: tool
    for prefix in ("sw", "sw5")
    for name, tool in (("ar", "ar"), ("ranlib", "ranlib"), ("ld", "ld.lld"))
}
_MODULES = {name: name for name in ("bsub", "mpirun", "swacc")}
_MODULES |= {"mpiexec": "mpirun", "swaCC": "swacc"}
NAMES = *_C, *_CXX, *_FORTRAN, *_WHEEL_TOOLS, *_MODULES


def main(name: str, words: list[str]) -> int:
    try:
        return _command(name)(words)
    except BrokenPipeError:  # as in `sw5cc -E big.c | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, RunError, OSError, KeyboardInterrupt) as error:
        from waferlab.tools.failures import explain  # slow to import

        message, status = explain(error)
        print(f"{name}: {message}" if message.startswith("error") else message, file=sys.stderr)
        return status


def _command(name: str) -> Callable[[list[str]], int]:
    if name in _MODULES:
        module = import_module(f"waferlab.tools.sunway.{_MODULES[name]}")
        return lambda words: int(module.main(words))
    if name in _WHEEL_TOOLS:
        from waferlab.cosim.toolchain.clang import home

        zig = str(home() / "zig")
        return lambda words: os.execv(zig, [zig, _WHEEL_TOOLS[name], *words])
    from waferlab.tools.sunway.compilers import Compiler

    return Compiler(name, cxx=name in _CXX, fortran=name in _FORTRAN).main


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
