"""Compiling and linking programs for the MPE and the CPEs. See docs/sunway/compilers.md."""
