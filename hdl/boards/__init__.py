"""A mesh on an FPGA, behind a serial line."""
