"""Whatever executes a Program."""

from waferlab.cosim.wse.backend import Mismatch
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.host import Host
from waferlab.cosim.wse.reports import CycleLimit, Faulted, Stalled

__all__ = ["CycleLimit", "Device", "Faulted", "Host", "Mismatch", "Stalled"]
