from pathlib import Path

from waferlab.firmware.wse.reference import page

DOCS = Path(__file__).parents[3] / "docs"


def test_the_reference_page_is_up_to_date():
    written = (DOCS / "reference/instructions.md").read_text(encoding="utf-8")
    assert written == page(), (
        "run: python -m waferlab.tools.reference > docs/reference/instructions.md"
    )
