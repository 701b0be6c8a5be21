"""The registry of machines: the one place, outside their own folders, where the tools name them."""

from importlib.metadata import entry_points
from typing import Any

from waferlab.cosim.machine import Machine
from waferlab.cosim.sunway.machine import Sunway
from waferlab.cosim.tensix.machine import Tensix
from waferlab.cosim.wse.machine import Wse
from waferlab.firmware.preset_file import load_preset
from waferlab.firmware.presets import Preset
from waferlab.tools.sunway import bench as sunway_bench
from waferlab.tools.tensix import bench as tensix_bench
from waferlab.tools.wse import bench as wse_bench
from waferlab.tools.wse import commands as wse

# Another package adds a machine by naming its subclass of Machine under this entry point.
ENTRY_POINT = "waferlab.machines"

MACHINES: list[Machine[Any]] = [
    Wse(),
    Tensix(),
    Sunway(),
    *(each.load()() for each in entry_points(group=ENTRY_POINT)),
]
OWN_COMMANDS = [*wse.COMMANDS]  # those that only one machine has
EXTRAPOLATE_TRAINING = wse.TRAINING
BENCHMARKS = {
    Wse.name: wse_bench.BENCHMARK,
    Tensix.name: tensix_bench.BENCHMARK,
    Sunway.name: sunway_bench.BENCHMARK,
}

PRESETS: dict[str, Preset] = {each.name: each for machine in MACHINES for each in machine.presets}
SYSTEMS = {name: each for machine in MACHINES for name, each in machine.systems.items()}
DEFAULT_PRESET = next(iter(PRESETS))

if len(PRESETS) < sum(len(machine.presets) for machine in MACHINES):
    raise ValueError(
        f"two of the machines {[each.name for each in MACHINES]} share a preset's name"
    )


def load_arch(name_or_path: str) -> Preset:
    """Any machine's preset, by its name or from a file."""
    return load_preset(name_or_path, PRESETS)


def machine_of(arch: Preset) -> Machine[Any]:
    return next(each for each in MACHINES if type(each.presets[0]) is type(arch))
