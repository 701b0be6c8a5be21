import os
from pathlib import Path

import pytest

VARIABLE = "WAFERLAB_TTNN_WHEEL"

# Without the wheel, nothing here is collected, and so PyTorch is not imported.
collect_ignore_glob = [] if os.environ.get(VARIABLE) else ["test_*.py"]


@pytest.fixture
def host(monkeypatch):
    """On 3 x 3 workers of `wormhole-small`, with the back end that WAFERLAB_BACKEND names."""
    import torch

    from tests.cosim.tensix.sdk.wheel.hosting import Host

    torch.manual_seed(0)
    root = Path(os.environ[VARIABLE], "ttnn").absolute()
    monkeypatch.setenv("TT_METAL_HOME", str(root))
    made = Host(root / "ttnn/cpp/ttnn")
    yield made
    made.card.close()
