"""Simulators, Verilog export, the build cache and the cocotb runner."""
