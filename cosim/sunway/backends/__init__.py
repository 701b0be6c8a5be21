"""The model, the tiled engine and cocotb, each as a `Backend`."""
