"""A machine with nothing on its PATH but what a test puts there."""

import pytest


def add_program(folder, name, script):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def add_verilator(folder, version="5.040"):
    root = folder.parent / "share"
    (root / "include").mkdir(parents=True, exist_ok=True)
    (root / "include" / "verilated.mk").write_text("AR = ar\nCXX = my-c++\n")
    script = f'[ "$1" = --getenv ] && echo "{root}" || echo "Verilator {version} 2025-08-30"'
    add_program(folder, "verilator", script)
    add_program(folder, "my-c++", "echo my-c++ 14.2")
    add_program(folder, "make", "echo GNU Make 4.4")


def add_icarus(folder, version="12.0"):
    add_program(folder, "iverilog", f"echo 'Icarus Verilog version {version} (stable)'")
    add_program(folder, "vvp", "echo Icarus Verilog runtime >&2")


def bare_path(tmp_path, monkeypatch: pytest.MonkeyPatch):
    """Empty the PATH and the cache, and return the folder that is the PATH."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("WAFERLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SIM", raising=False)
    monkeypatch.delenv("WAFERLAB_OFFLINE", raising=False)
    return tmp_path / "bin"
