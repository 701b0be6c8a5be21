from click.testing import CliRunner

from tests.cosim.rtl.fake_tools import add_icarus, add_verilator, bare_path
from waferlab.tools.cli import main


def doctor():
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


def test_it_shows_what_it_found_and_the_size_of_the_cache(tmp_path, monkeypatch):
    path = bare_path(tmp_path, monkeypatch)
    add_verilator(path)
    add_icarus(path, "10.3")
    cache = tmp_path / "cache"
    cache.mkdir()
    (cache / "build").write_bytes(bytes(5000))
    (cache / "link").hardlink_to(cache / "build")
    report = doctor()
    assert f"verilator 5.040 on PATH: {path / 'verilator'} with my-c++ 14.2" in report
    assert "icarus none; the first run" in report
    assert "is version 10.3, older than 11.0" in report
    assert f"cache {cache} (5.0 kB" in report


def test_it_installs_nothing(tmp_path, monkeypatch):
    bare_path(tmp_path, monkeypatch)
    assert "there is no verilator on PATH" in doctor()
    assert not list(tmp_path.iterdir())
