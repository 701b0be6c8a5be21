"""The wafer-scale processing element and the mesh."""
