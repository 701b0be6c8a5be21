"""Compiling C and C++ for a machine's RISC-V cores, with the `ziglang` wheel."""
