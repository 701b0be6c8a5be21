"""Exports of RTL, remembered by a recipe and the source so that it need not be elaborated again."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

import psutil

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.imports import Untraceable
from waferlab.cosim.rtl.sources import Sources

Files = dict[str, str]  # texts, by their files' names

_CODE = type, FunctionType, MethodType, functools.partial
_PROCESS_STARTED = psutil.Process().create_time()  # or up to a second earlier
# The cache on disk is no use once a source is edited mid-run.
_THIS_PROCESS: dict[tuple[str, ...], Files] = {}


def remembered(
    kind: str,
    recipe: Iterable[str],
    make: Callable[[], object],
    export: Callable[[], Files],
    rtl: Iterable[type] = (),
) -> Files:
    """What `export` gives of the design that `make` makes, from the cache if it is there.

    The key is the recipe, the modules that define `make` and `export`, and all that those import.
    So the recipe must hold whatever else decides the design, such as its parameters, a variable
    of the environment, or a file that does not lie beside a module. If the module of `make` imports
    far more than the design needs, name the design's classes in `rtl`, whose imports count instead.
    """
    makers, classes = _names(_held_by(make)), _names(rtl)
    key = (kind, *recipe, *map(":".join, (*makers, *classes)))
    if key not in _THIS_PROCESS:
        home, *others = dict.fromkeys(module for module, _ in makers)
        unpackaged = [module for module, _ in classes]
        roots = [export.__module__, *others, *(() if classes else [home])]
        _THIS_PROCESS[key] = _shared(key, lambda: Sources(roots, unpackaged, [home]), export)
    return dict(_THIS_PROCESS[key])


def _shared(
    key: tuple[str, ...], find: Callable[[], Sources], export: Callable[[], Files]
) -> Files:
    """Through the cache, unless the files may differ from the code that this process runs."""
    export = functools.cache(export)

    def check() -> None:
        if sources.changed_since(_PROCESS_STARTED):
            raise Untraceable

    def save(folder: Path) -> None:
        for name, text in export().items():
            (folder / name).write_text(text, encoding="utf-8")
        check()  # the export may have imported or read a file that was edited meanwhile

    try:
        sources = find()
        check()
        folder = cached(key[0], [*key, *map(" ".join, sorted(sources.digests.items()))], save)
    except Untraceable:
        return export()
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}


def _held_by(make: Any) -> list[Any]:
    """The function or class that `make` is, and then those that it was given, such as a tile's."""
    found = [make]
    for each in found:
        if isinstance(each, functools.partial):
            parts = [each.func, *each.args, *each.keywords.values()]
        elif inspect.isfunction(each):
            parts = [*inspect.getclosurevars(each).nonlocals.values(), *(each.__defaults__ or ())]
        else:
            parts = [type(each.__self__)] if inspect.ismethod(each) else []
        found += [part for part in parts if isinstance(part, _CODE) and part not in found]
    return [each for each in found if not isinstance(each, functools.partial)]


def _names(definitions: Iterable[Any]) -> list[tuple[str, str]]:
    """Where each is defined, and as what."""
    named = (each if hasattr(each, "__qualname__") else type(each) for each in definitions)
    return [(each.__module__, each.__qualname__) for each in named]
