import pytest

from waferlab.firmware import InputError
from waferlab.firmware.wse.assembly import assemble


def image(first, second):
    return assemble(f"""
        .section .at.{second}, "aw"
        late: .half 7
        .section .at.{first}, "aw"
        early: .word late, 0
        .text
        nop
        .bss
        zeros: .zero 8
    """)


def test_a_section_starts_at_the_address_in_its_name():
    made = image(100, 110)
    addresses = {name: each.address for name, each in made.symbols.items()}
    assert (addresses, made.size) == ({"zeros": 4, "early": 100, "late": 110}, 112)
    assert made.data[100:] == bytes([110, *[0] * 9, 7, 0])


@pytest.mark.parametrize(
    ("addresses", "message"),
    [
        ((8, 110), "byte 8, .* ends at 12"),
        ((100, 106), "ends at 108"),
        ((100, 49151), "1 byte more"),
    ],
)
def test_it_must_have_room(addresses, message):
    with pytest.raises(InputError, match=message):
        image(*addresses)
