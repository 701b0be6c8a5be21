"""Layouts that are stated in Python, as regions of code with ports.

See docs/reference/sdklayout.md.
"""
