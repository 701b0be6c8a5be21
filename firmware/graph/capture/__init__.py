"""Turns what PyTorch does, forward and backward, into the tensor graph."""
