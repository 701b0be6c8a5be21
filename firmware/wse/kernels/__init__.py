"""The built-in kernels, shaped as `wse/kernel.py` says. Files that start with _ are their parts."""
