"""Recording a run of the RTL: waves, a page of profiles, and a trace for Perfetto."""
