"""What any design needs on an FPGA board: pins and clocks, a UART, and frames on its line."""
