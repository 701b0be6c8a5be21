"""What a person runs."""

import gc

# Importing makes many objects and frees few, so the usual 700 wastes a tenth of a short command.
gc.set_threshold(50_000)
