"""Makes `cerebras.pytorch` importable. PyTorch, which takes seconds, is loaded only then."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import NoReturn

from waferlab.cosim.run.mpi import world
from waferlab.cosim.wse.cstorch.flags import UnknownName
from waferlab.firmware.errors import InputError

_ROOTS = "cerebras.pytorch", "cerebras_pytorch"  # the second is the name in older releases
_NEEDS = "torch", "h5py", "hdf5plugin", "tensorboard"
_PACKAGE, _RANKS = (f"{__package__}.{each}" for each in ("package", "ranks"))
_SEE = "docs/reference/cstorch.md lists what it has"


class _NoModule(InputError, ImportError):
    pass


def _split(name: str) -> tuple[str, str] | None:
    """The root, and the rest with its dot."""
    roots = (root for root in _ROOTS if f"{name}.".startswith(f"{root}."))
    return next(((root, name.removeprefix(root)) for root in roots), None)


class _Importer(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (parts := _split(fullname)):
            return None
        if parts[1]:  # all were made with the root
            raise _NoModule(f"waferlab has no {fullname}: {_SEE}")
        return ModuleSpec(fullname, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        if missing := [name for name in _NEEDS if not find_spec(name)]:
            raise _NoModule(
                f"{module.__name__} needs {' and '.join(missing)}: pip install 'waferlab[torch]'"
            )
        world.check()
        if not world.first:
            import_module(_RANKS).serve()
        for rest, contents in import_module(_PACKAGE).MODULES.items():
            _fill(module.__name__ + rest, contents, is_root=not rest)


def _fill(name: str, contents: dict[str, object], is_root: bool) -> None:
    def lacking(wanted: str) -> NoReturn:
        raise UnknownName(f"waferlab has no {name}.{wanted}: {_SEE}")

    module = sys.modules.setdefault(name, ModuleType(name))
    vars(module).update(contents, __getattr__=lacking, __path__=[])
    module.__spec__ = module.__spec__ or ModuleSpec(name, None, is_package=True)
    if not is_root:
        parent, _, own = name.rpartition(".")
        vars(sys.modules[parent]).setdefault(own, module)  # `backend` is a function too


def install() -> None:
    sys.meta_path.insert(0, _Importer())


def finish() -> None:
    """When the script has ended: save what its cluster has to save, and let the other ranks go."""
    if package := sys.modules.get(_PACKAGE):
        try:
            package.finish()
        finally:
            import_module(_RANKS).dismiss()
