"""Hosts for kernels of the ttnn wheel. docs/tensix/compatibility.md says how to run them."""
