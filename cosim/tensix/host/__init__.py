"""The host's side of a launch: building kernels, loading them, and what they print."""
