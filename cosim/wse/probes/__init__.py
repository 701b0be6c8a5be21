"""Recording a run of the RTL: waves, a page of profiles, and a trace for Perfetto."""

from waferlab.cosim.wse.probes.probes import Probes

__all__ = ["Probes"]
