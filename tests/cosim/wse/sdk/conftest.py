import pytest

from waferlab.cosim.run.options import TYPED


@pytest.fixture(autouse=True)
def _on_the_model_in_an_empty_folder(monkeypatch, tmp_path):
    for option in TYPED.values():
        monkeypatch.delenv(option.variable, raising=False)
    monkeypatch.setenv("WAFERLAB_BACKEND", "model")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["model", "tiled"])
def backend(request, monkeypatch, _on_the_model_in_an_empty_folder):
    monkeypatch.setenv("WAFERLAB_BACKEND", request.param)
    return request.param
