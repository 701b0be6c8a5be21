import pytest

from tests.docs.pages import follow


@pytest.mark.slow
def test_from_a_plain_script_to_four_wafers(tmp_path):
    assert follow("docs/tutorials/training.md", tmp_path) == 6
    assert "<html" in (tmp_path / "train.html").read_text(encoding="utf-8")
