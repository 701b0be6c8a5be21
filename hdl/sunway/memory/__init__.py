"""The memory system: a CPE's side, the MPE's cache, and the controller between them and DRAM."""
