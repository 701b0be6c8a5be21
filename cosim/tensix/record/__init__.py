"""Waves, timelines and reports of a Tensix chip. See docs/tensix/debugging.md."""
