"""What runs a mesh: the model, the tiled engine, cocotb or an FPGA."""
