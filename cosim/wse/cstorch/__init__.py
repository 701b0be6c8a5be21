"""`cerebras.pytorch`: training scripts, on a simulated cluster or on the host's own processor."""
