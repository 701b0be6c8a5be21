import re
from pathlib import Path

from waferlab.firmware.wse.assembly import assemble
from waferlab.tools.reference import page

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_page_is_up_to_date():
    written = (DOCS / "reference.md").read_text(encoding="utf-8")
    assert written == page(), "run: python -m waferlab.tools.reference > docs/reference.md"


def test_the_examples_in_the_assembly_manual_assemble():
    manual = (DOCS / "assembly.md").read_text(encoding="utf-8")
    examples = re.findall(r"(?s)```asm\n(.*?)```", manual)
    assert examples
    for example in examples:
        assert assemble(example).code_end > 0
