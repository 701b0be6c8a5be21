import re
from importlib import import_module

import pytest

from tests.docs.pages import ROOT


@pytest.mark.parametrize("package", ["firmware", "firmware.csl", "hdl", "cosim"])
def test_every_public_name_is_on_the_page(package):
    page = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    described = re.findall(rf"^::: waferlab\.{package}\.(\w+)$", page, re.MULTILINE)
    constants = re.findall(r"`([A-Z0-9]+)`", page)
    assert set(import_module(f"waferlab.{package}").__all__) <= {*described, *constants}
