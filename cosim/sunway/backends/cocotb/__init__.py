"""The whole chip in a Verilog simulator."""
