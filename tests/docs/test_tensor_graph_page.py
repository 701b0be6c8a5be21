import re

from tests.docs.pages import ROOT
from waferlab.firmware.graph.nodes import Function

PAGE = (ROOT / "docs/reference/tensor-graph.md").read_text(encoding="utf-8")


def test_the_example_prints_what_its_comment_says(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_every_function_is_listed():
    assert [each.name for each in Function if f"`{each.name}`" not in PAGE] == []
