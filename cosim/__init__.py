"""Whatever executes a Program."""

from importlib import import_module
from typing import TYPE_CHECKING

from waferlab.cosim.wse.backend import Mismatch
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.host import Host
from waferlab.cosim.wse.races import Race
from waferlab.cosim.wse.reports import CycleLimit, Endless, Faulted, Stalled

__all__ = [
    "CycleLimit",
    "Device",
    "Endless",
    "Faulted",
    "Host",
    "LinkDriver",
    "LinkMonitor",
    "MeshBench",
    "Mismatch",
    "Race",
    "RampDriver",
    "RampMonitor",
    "Stalled",
    "run_cocotb",
]

# The bench kit needs Amaranth and cocotb, which the model does not, so it is imported on first use.
_BENCH_KIT = {
    "run_cocotb": "rtl",
    "MeshBench": "wse.cocotb_backend",
    **dict.fromkeys(("LinkDriver", "LinkMonitor", "RampDriver", "RampMonitor"), "wse.link_bench"),
}

if TYPE_CHECKING:
    from waferlab.cosim.rtl import run_cocotb
    from waferlab.cosim.wse.cocotb_backend import MeshBench
    from waferlab.cosim.wse.link_bench import LinkDriver, LinkMonitor, RampDriver, RampMonitor
else:

    def __getattr__(name: str) -> object:
        if name not in _BENCH_KIT:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_BENCH_KIT[name]}"), name)
