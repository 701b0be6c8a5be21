import pytest

from waferlab.cosim.tensix.sdk.devices import Card, n150
from waferlab.cosim.tensix.sdk.ttnn import module
from waferlab.firmware.tensix.arch import SMALL


@pytest.fixture
def ttnn(monkeypatch):
    """On the model of `wormhole-small`, with 3 x 3 workers."""
    monkeypatch.setenv("WAFERLAB_BACKEND", "model")
    card = Card(n150(SMALL))
    yield module(card)
    card.close()


@pytest.fixture
def device(ttnn):
    return ttnn.open_device(device_id=0)
