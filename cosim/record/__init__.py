"""Recordings of a run, on any machine, and the wave files that hold them."""
