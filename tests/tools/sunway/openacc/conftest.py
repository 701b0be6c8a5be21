import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"ARCH": "sw26010-small", "BACKEND": "model"}.items():
        monkeypatch.setenv(f"WAFERLAB_{name}", value)
    return tmp_path
