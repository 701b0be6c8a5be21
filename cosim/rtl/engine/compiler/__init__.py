"""Turns a component into code that simulates several copies of it, one in each lane of a vector.

The netlist becomes words, which are cut into limbs, guarded, put in order and printed for LLVM.
"""
