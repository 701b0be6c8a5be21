"""The symbols of an image that mean something to the host. csl/compiled.py describes them."""

START = "_start"
EXPORT = "export."
TASK = "task."
ARGUMENTS = EXPORT
BARRIER = "memcpy.barrier"  # in csl/library/memcpy/memcpy.csl
