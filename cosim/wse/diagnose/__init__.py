"""Why a run failed, from the PEs' registers as the host reads them through the fabric."""

from waferlab.cosim.wse.diagnose.faults import fault
from waferlab.cosim.wse.diagnose.leftovers import leftovers
from waferlab.cosim.wse.diagnose.positions import describe_positions
from waferlab.cosim.wse.diagnose.spins import cycle_limit, endless
from waferlab.cosim.wse.diagnose.stalls import Stream, stall

__all__ = [
    "Stream",
    "cycle_limit",
    "describe_positions",
    "endless",
    "fault",
    "leftovers",
    "stall",
]
