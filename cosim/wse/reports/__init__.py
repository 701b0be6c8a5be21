"""Why a run failed, from the PEs' registers as the host reads them through the fabric."""

from waferlab.cosim.wse.reports.faults import Faulted, fault
from waferlab.cosim.wse.reports.leftovers import leftovers
from waferlab.cosim.wse.reports.spins import CycleLimit, cycle_limit
from waferlab.cosim.wse.reports.stalls import Stalled, Stream, stall

__all__ = [
    "CycleLimit",
    "Faulted",
    "Stalled",
    "Stream",
    "cycle_limit",
    "fault",
    "leftovers",
    "stall",
]
