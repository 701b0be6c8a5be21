"""What runs a chip: the model, the tiled engine and cocotb."""
