"""Whatever runs a program of the Tensix machine."""
