"""The file of figures that a host script's run leaves, and that `waferlab extrapolate` reads."""


def is_statistics(data: bytes) -> bool:
    return b'"cycle_count"' in data and b'"launch_cycles"' in data
