"""import-linter reads the source. This checks what is really imported."""

import subprocess
import sys

_IMPORT_ALL_THAT_IS_SHARED = """
import importlib, pkgutil, sys

def visit(name):
    module = importlib.import_module(name)
    for each in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if each.name not in ("wse", "csl", "tensix"):
            visit(f"{name}.{each.name}")

for floor in ("firmware", "hdl", "cosim"):
    visit(f"waferlab.{floor}")
print(*sys.modules)
"""


def test_shared_modules_load_no_machine():
    printed = subprocess.check_output([sys.executable, "-c", _IMPORT_ALL_THAT_IS_SHARED], text=True)
    loaded = printed.split()
    assert {"waferlab.cosim.machine", "waferlab.hdl.riscv.core"} <= set(loaded)
    assert [name for name in loaded if {"wse", "csl", "tensix"} & set(name.split("."))] == []
