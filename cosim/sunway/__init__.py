"""Whatever runs a program of the Sunway machine."""
