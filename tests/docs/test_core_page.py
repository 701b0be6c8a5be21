import re
from dataclasses import fields
from pathlib import Path

from waferlab.firmware.riscv.config import CoreConfig

PAGE = (Path(__file__).parents[2] / "docs/how-it-works/core.md").read_text()


def test_the_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {}
    exec(code, names)
    assert (names["core"].pc, names["inbox"]) == (4, [])


def test_the_table_has_each_field_with_its_default():
    section = PAGE[PAGE.index("## Configuration") : PAGE.index("## Ports")]
    rows = re.findall(r"^\| `(\w+)` \| `?(\w+)`? \|", section, re.MULTILINE)
    assert rows == [(field.name, str(field.default)) for field in fields(CoreConfig)]
