"""What the compiler refuses, so that no source can hang it.

docs/reference/csl.md states the same figures.
"""

NESTING = 400  # of expressions and statements, and of types
CALL_DEPTH = 256  # calls, imports and globals that are being evaluated, inside one another
STEPS = 250_000  # comptime calls and loop turns, since the layout last set something on a PE
STEPS_OF_A_FUNCTION = 50  # what compiling or inlining one counts for
PARTS_OF_A_STEP = 2048  # elements or bytes that are made or copied
INTEGER_BITS = 8192
ELEMENTS = 1 << 20  # of an array, a struct or a string, counting those inside each other
