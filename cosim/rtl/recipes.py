"""Exports of our own RTL, remembered by a recipe so that it need not be elaborated again."""

import time
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path

from waferlab.cosim.rtl.cache import cached

Files = dict[str, str]  # texts, by their files' names

_PROGRAMS = frozenset(("csl", "kernels", "random_programs"))  # folders that the RTL never imports
_PROCESS_STARTED = time.time() - time.process_time()  # or a little later
# The cache on disk is no use once a source is edited mid-run.
_THIS_PROCESS: dict[tuple[str, ...], Files] = {}


def remembered(
    kind: str, recipe: Iterable[str], exporter: Iterable[Path], export: Callable[[], Files]
) -> Files:
    """What `export` gives. The recipe, our RTL and the `exporter`'s sources must decide that."""

    def save(folder: Path) -> None:
        for name, text in export().items():
            (folder / name).write_text(text, encoding="utf-8")

    key = (kind, *recipe)
    if key not in _THIS_PROCESS:
        if (sources := _own_sources(exporter)) is None:
            _THIS_PROCESS[key] = export()
        else:
            paths = cached(kind, [*key, *sources], save).iterdir()
            _THIS_PROCESS[key] = {path.name: path.read_text(encoding="utf-8") for path in paths}
    return dict(_THIS_PROCESS[key])


def _own_sources(exporter: Iterable[Path]) -> list[str] | None:
    """The text of our RTL and its exporter, unless it may differ from what was imported."""
    packages = map(import_module, ("waferlab.hdl", "waferlab.firmware"))
    roots = [Path(root) for package in packages for root in package.__path__]
    paths = [*exporter]
    for root in roots:
        found = sorted(root.rglob("*.py"))
        paths += [path for path in found if _PROGRAMS.isdisjoint(path.relative_to(root).parts)]
    texts = [path.read_text(encoding="utf-8") for path in paths]
    return None if any(path.stat().st_mtime > _PROCESS_STARTED for path in paths) else texts
