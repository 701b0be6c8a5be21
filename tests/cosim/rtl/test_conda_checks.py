import json
import os
import shutil

import pytest

from tests.cosim.rtl.fake_tools import add_icarus, bare_path
from waferlab.cosim.rtl import conda, conda_checks, find_simulator
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import digest


def listed(folder, *names):
    return [{"_path": n, "path_type": "hardlink", "sha256": digest(folder / n)} for n in names]


@pytest.fixture
def installs(tmp_path, monkeypatch):
    """Stands in for the download, and lists what was asked for."""
    specs = []

    async def install(spec, folder):
        specs.append(spec)
        add_icarus(folder / "bin")
        (folder / "library").write_text("whole")
        (folder / "conda-meta").mkdir()
        for name, depends, files in (
            ("iverilog", ["__glibc >=2.17", "lib >=1"], ("bin/iverilog", "bin/vvp")),
            ("lib", [], ("library",)),
        ):
            paths = {"paths": listed(folder, *files)}
            record = {"name": name, "depends": depends, "paths_data": paths}
            (folder / "conda-meta" / f"{name}.json").write_text(json.dumps(record))

    bare_path(tmp_path, monkeypatch)
    monkeypatch.setattr(conda, "_install", install)
    monkeypatch.setattr(os, "sync", lambda: None)
    return specs


def start():
    """The prefix, as a new process finds it."""
    conda_checks._WHOLE_IN_THIS_PROCESS.clear()
    return find_simulator("icarus").program.parents[1]


DAMAGE = {
    "cut off": lambda prefix: os.truncate(prefix / "library", 2),
    "changed": lambda prefix: (prefix / "library").write_text("wholE"),
    "missing": lambda prefix: (prefix / "bin/vvp").unlink(),
    "no longer a program": lambda prefix: (prefix / "bin/iverilog").chmod(0o644),
    "record cut off": lambda prefix: os.truncate(prefix / "conda-meta/lib.json", 9),
    "record missing": lambda prefix: (prefix / "conda-meta/lib.json").unlink(),
    "emptied": lambda prefix: (shutil.rmtree(prefix), prefix.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_install_is_made_again_once(damage, installs):
    DAMAGE[damage](start())
    start()
    assert ((start() / "library").read_text(), len(installs)) == ("whole", 2)


def test_a_whole_install_is_kept_and_read_only_once(installs, monkeypatch):
    prefix = start()
    prefix.with_suffix(".times").unlink()
    os.utime(prefix / "library")
    start()
    monkeypatch.setattr(conda_checks, "digest", lambda _: pytest.fail("it was read again"))
    start()
    assert len(installs) == 1


def test_offline_says_that_it_is_damaged(installs, monkeypatch):
    DAMAGE["cut off"](start())
    monkeypatch.setenv("WAFERLAB_OFFLINE", "1")
    with pytest.raises(InputError, match="is damaged, and WAFERLAB_OFFLINE"):
        start()


def test_only_damaged_downloads_are_dropped(tmp_path):
    for name in ("whole", "cut", "unlisted"):
        (info := tmp_path / name / "info").mkdir(parents=True)
        (info.parent / "file").write_text("whole")
        (info / "index.json").write_text("{}")
        (info / "paths.json").write_text(json.dumps({"paths": listed(info.parent, "file")}))
    os.truncate(tmp_path / "cut/file", 2)
    os.truncate(tmp_path / "unlisted/info/paths.json", 2)
    conda_checks.drop_damaged_downloads(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / "whole"]
