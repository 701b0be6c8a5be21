import os

import pytest


@pytest.fixture(autouse=True)
def _on_the_model_in_an_empty_folder(monkeypatch, tmp_path):
    names = "PORT LOCKSTEP SEED THREADS MAX_CYCLES WAVES REPORT TRACE PE CYCLES WARN RACES"
    for name in names.split():
        monkeypatch.delitem(os.environ, f"WAFERLAB_{name}", raising=False)
    monkeypatch.setenv("WAFERLAB_BACKEND", "model")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["model", "tiled"])
def backend(request, monkeypatch, _on_the_model_in_an_empty_folder):
    monkeypatch.setenv("WAFERLAB_BACKEND", request.param)
    return request.param
