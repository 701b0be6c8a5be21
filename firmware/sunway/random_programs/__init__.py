"""Seeded random machine code for every core of a chip, for `waferlab fuzz`."""
