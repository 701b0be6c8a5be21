"""Follows the traces of the Sunway RTL with the model."""
