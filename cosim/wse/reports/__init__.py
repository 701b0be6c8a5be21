"""Why a run failed, from the PEs' registers as the host reads them through the fabric."""

from waferlab.cosim.wse.reports.faults import Faulted, fault
from waferlab.cosim.wse.reports.stalls import CycleLimit, Stalled, cycle_limit, stall

__all__ = ["CycleLimit", "Faulted", "Stalled", "cycle_limit", "fault", "stall"]
