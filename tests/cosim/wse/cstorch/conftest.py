import pytest

from tests.cosim.wse.cstorch.doubles import ReferenceCluster
from waferlab.cosim.wse.cstorch import backend, precision, stepping
from waferlab.cosim.wse.cstorch.flags import backends
from waferlab.cosim.wse.cstorch.sparse import weights


@pytest.fixture(autouse=True)
def _as_a_new_script():
    yield
    backend.close_backend()
    backends.reset()
    precision.set_half_dtype("float16")
    precision.enable_mixed_precision(False)
    stepping.seeds.state = None
    weights._all.clear()  # or they stay until the collector next runs


@pytest.fixture
def csx(monkeypatch):
    """A CSX back end whose cluster is the numpy reference."""
    monkeypatch.setattr(backend, "LeadingCluster", ReferenceCluster)
    return backend.backend("CSX")
