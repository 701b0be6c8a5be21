"""The symbols of an image that mean something to the host. csl/compiled.py describes them."""

START = "_start"
EXPORT = "export."
TASK = "task."
ARGUMENTS = EXPORT
BARRIER = "memcpy.barrier"  # in csl/library/memcpy/memcpy.csl

# The note of an image that lists where each array's spare bytes start, as 16-bit addresses.
SPARE_NOTE, SPARE_BYTES = ".spare", 8
