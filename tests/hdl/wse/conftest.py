import pytest


@pytest.fixture(params=["tiled", "model"])
def backend(request):
    """The RTL in lockstep, and then the model on a schedule of its own."""
    return request.param
