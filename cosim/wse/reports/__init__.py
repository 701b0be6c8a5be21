"""Why a run failed, from the PEs' registers as the host reads them through the fabric."""

from waferlab.cosim.wse.reports.faults import Faulted, fault
from waferlab.cosim.wse.reports.leftovers import leftovers
from waferlab.cosim.wse.reports.spins import CycleLimit, Endless, cycle_limit, endless
from waferlab.cosim.wse.reports.stalls import Stalled, Stream, stall
from waferlab.cosim.wse.reports.whereabouts import whereabouts

__all__ = [
    "CycleLimit",
    "Endless",
    "Faulted",
    "Stalled",
    "Stream",
    "cycle_limit",
    "endless",
    "fault",
    "leftovers",
    "stall",
    "whereabouts",
]
