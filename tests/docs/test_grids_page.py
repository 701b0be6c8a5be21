import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/how-to/grids.md").read_text()


def test_the_example_prints_what_its_comment_says(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out == code.rpartition("# ")[2]
