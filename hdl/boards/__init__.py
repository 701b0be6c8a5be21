"""FPGA tops."""
