"""The commands that only the Sunway machine has."""
