"""The dual-issue core that the MPE and the CPEs share. docs/sunway/cores.md describes it."""
