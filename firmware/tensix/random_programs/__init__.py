"""Seeded random programs for all five cores of every worker, as machine code."""
