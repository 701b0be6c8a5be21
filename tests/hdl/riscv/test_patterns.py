from waferlab.hdl.riscv.patterns import Pattern, merge


def test_a_run_of_codes_merges_into_one_pattern_for_each_bit_of_its_length():
    merged = merge(Pattern(0xFF, code) for code in range(150))
    assert set(merged) == {(0x80, 0), (0xF0, 128), (0xFC, 144), (0xFE, 148)}
