"""Finding a kernel by name or path, and blaming its file for what it raises."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.kernel import AnyKernel, Kernel

_MODULE_NAME = "waferlab_kernel"


def built_in(folder: Path) -> dict[str, Path]:
    files = sorted(folder.glob("[!_]*.py"))
    return {path.stem.replace("_", "-"): path for path in files}


def find(name: str, folder: Path) -> Path:
    """`folder` has the machine's built-in kernels."""
    known = built_in(folder)
    if name in known:
        return known[name]
    path = Path(name)
    if path.suffix.lower() != ".py":
        raise InputError(f"{name} is no kernel: give a .py file, or one of {', '.join(known)}")
    return path


@contextmanager
def opened(path: Path) -> Iterator[AnyKernel]:
    """Run a kernel file. Inside the block, an error in it becomes a message with its line."""
    source = path.read_bytes()
    module = ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    sys.modules[_MODULE_NAME] = module  # dataclasses look their module up
    folder = str(path.resolve().parent)
    sys.path.append(folder)  # so that it can import its neighbours, as a script can
    try:
        exec(compile(source, path, "exec"), module.__dict__)
        kernel = module.__dict__.get("KERNEL")
        if not isinstance(kernel, Kernel):
            raise InputError(f"{path} is no kernel: it must assign a Kernel(...) to KERNEL")
        yield kernel
    except (InputError, RunError):
        raise
    except SyntaxError as error:
        place = f"{error.filename or path}:{error.lineno or 1}"
        raise InputError(f"{place}: error: {type(error).__name__}: {error.msg}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == str(path)]
        if not own:
            raise
        problem = f"{type(error).__name__}: {error}"
        raise InputError(f"{path}:{own[-1].lineno}: error: {problem}\n    {own[-1].line}") from None
    finally:
        sys.path.remove(folder)
        del sys.modules[_MODULE_NAME]
