"""The tests fall into one group for each machine, and one for what the machines share."""

# The folders that make a test a machine's, wherever they lie below tests/.
FOLDERS = {"wse": {"wse", "csl", "gallery", "signoff"}, "tensix": {"tensix"}, "sunway": {"sunway"}}
GROUPS = [*FOLDERS, "shared"]


def group_of(path):
    """The group of a file, whose path is given from tests/."""
    return next((name for name, folders in FOLDERS.items() if folders & {*path.parts}), "shared")
