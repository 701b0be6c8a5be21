"""The commands that only the Tensix machine has."""
