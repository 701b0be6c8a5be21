"""Installing a package from conda-forge into the cache."""

import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from waferlab.cosim.rtl.cache import cache_folder, cached, entry_path
from waferlab.cosim.rtl.commands import announced
from waferlab.cosim.rtl.conda_checks import Installed, drop_damaged_downloads
from waferlab.firmware.errors import InputError


def conda_prefix(spec: str) -> Path:
    """Where `install_package` puts `spec`. The folder exists only once that has succeeded."""
    return entry_path("tools", [spec])


def is_installed(spec: str) -> bool:
    """Whether it is there, and whole."""
    return Installed(spec).holds(conda_prefix(spec))


def install_package(spec: str) -> Path:
    """Install a package such as `verilator >=5.036` with all that it needs; return its prefix."""

    def build(folder: Path) -> None:
        # In a thread of its own, since a notebook's thread already runs an event loop.
        with announced(f"installing {spec} from conda-forge"), ThreadPoolExecutor(1) as thread:
            loop = asyncio.new_event_loop()
            task = loop.create_task(_install(spec, folder))
            try:
                thread.submit(loop.run_until_complete, task).result()
            except Exception as error:  # rattler's errors have no common base
                raise InputError(
                    f"could not install {spec} from conda-forge ({error}); "
                    "check the network, or install it yourself and put it on PATH"
                ) from None
            finally:
                loop.call_soon_threadsafe(task.cancel)
        loop.close()

    return cached("tools", [spec], build, Installed(spec))


async def _install(spec: str, folder: Path) -> None:
    import rattler  # slow to load, and seldom needed

    downloads = cache_folder() / "downloads" / "packages"
    drop_damaged_downloads(downloads)
    with tempfile.TemporaryDirectory(prefix="waferlab-") as index:  # too seldom used to be kept
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=Path(index)),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    await rattler.install(
        records,
        folder,
        cache_dir=downloads,
        show_progress=False,
        alternative_target_prefix=conda_prefix(spec),  # the paths written into its scripts
    )
