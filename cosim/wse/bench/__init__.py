"""Drivers, monitors and the mesh bench, for use inside cocotb tests."""
