"""The built-in kernels. Each Python file here is one, shaped as `wse/kernel.py` says."""
