"""A core's floating-point and vector arithmetic. docs/sunway/arithmetic.md describes it."""
