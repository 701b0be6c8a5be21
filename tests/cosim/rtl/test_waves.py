from waferlab.cosim.rtl.waves import saving_waves

HEADER = """$scope module top $end
$var wire 4 ! count$7 [3:0] $end
$var wire 1 " _5_ $end
$upscope $end
$enddefinitions $end
"""


def save(text, folder):
    dump, waves = folder / "dump", folder / "run.vcd"
    waves.write_text("an older run")
    with saving_waves(dump, waves):
        dump.write_text(text)
    return waves.read_text()


def test_temporaries_and_a_cut_off_line_are_dropped(tmp_path):
    saved = save(HEADER + '#0\nb1 !\n1"\n#10\nb10 !\n#2', tmp_path)
    assert saved == (
        "$scope module top $end\n$var wire 4 ! count [3:0] $end\n$upscope $end\n"
        "$enddefinitions $end\n#0\nb1 !\n#10\nb10 !\n"
    )


def test_a_scope_loses_its_number_too(tmp_path):
    assert save(HEADER.replace("top", "\\dest$78"), tmp_path).startswith(
        "$scope module dest $end\n"
    )


def test_a_dump_cut_off_in_its_header_leaves_the_older_file(tmp_path):
    assert save(HEADER[:60], tmp_path) == "an older run"
