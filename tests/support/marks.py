import pytest


def slow(*values):
    """A case that only `nox -s slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)
