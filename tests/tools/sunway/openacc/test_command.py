"""swacc among the other commands of a Makefile."""

from pathlib import Path

import pytest

from waferlab.tools.sunway import bsub, swacc
from waferlab.tools.sunway.cluster_commands import main

HEADER = "#define SCALE 3\nint bias = 5;\ndouble half(double);\nvoid scale(double *, int);\n"
KERNEL = """\
#include "scale.h"
static int offset = 1; /* \xb4\xd3\xba\xcb */
static double shifted(double x) { return half(x) + offset + bias; }
void scale(double *a, int n) {
  offset = 2;
#pragma acc parallel loop \\
    copy(a) /* in place */ tile(2) // small
  for (int i = 0; i < n; i++) /* the user's comment */
    a[i] = SCALE * shifted(a[i]) + EXTRA;
}
"""
ROUTINE = '#include "half.h"\ndouble half(double x) { return x / 2; }\n'
MAIN = """\
#include <mpi.h>
void scale(double *, int);
int main(int count, char **words) {
  double a[5] = {0, 2, 4, 6, 8}, sum;
  MPI_Init(&count, &words);
  scale(count > 1 ? 0 : a, 5);
  MPI_Allreduce(&a[4], &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return sum == 2 * 34 ? 0 : 9;
}
"""


@pytest.fixture(autouse=True)
def sources(folder):
    Path("src dir").mkdir()
    Path("src dir/scale.h").write_text(HEADER)
    Path("src dir/scale.c").write_bytes(
        b"\xef\xbb\xbf" + KERNEL.replace("\n", " \r\n").encode("latin-1")
    )
    Path("half.h").write_text("#pragma acc routine seq\n\ndouble half(double);\n")
    Path("half.c").write_text(ROUTINE)
    Path("main.c").write_text(MAIN)


def test_objects_link_with_mpi_and_a_fault_has_the_users_line(capfd):
    flags = "-O3 -priv -ldmAnalyse -dumpcommand mk -OPT:IEEE_arith=1 -MMD -DEXTRA=0 -SCFlags"
    words = [*flags.split(), "-UEXTRA,-DEXTRA=1", "-HCFlags", "-ver,5.421-sw-gy", "-c"]
    assert swacc.main([*words, "src dir/scale.c", "half.c"]) == 0
    assert Path("scale.d").read_text() == "scale.o: src\\ dir/scale.c src\\ dir/scale.h\n"
    assert main("mpicc", ["main.c", "scale.o", "half.o", "-o", "program"]) == 0
    assert bsub.main(["-b", "-n", "2", "-cgsp", "2", "./program"]) == 0
    capfd.readouterr()
    assert bsub.main(["-b", "-cgsp", "1", "./program", "null"]) == 1
    assert "scale.c:9" in capfd.readouterr().err


def test_a_void_function_may_be_called_before_it_is_declared():
    loop = "#pragma acc parallel loop copy(x)\nfor (int i = 0; i < 9; i++) x[i] = i;"
    text = f"int x[9];\nmain() {{\n{loop}\nlater(); return x[8]; }}\n"
    Path("old.c").write_text(text + "void later() { x[8] += 10; }\n")
    assert swacc.main(["old.c", "-o", "program"]) == 0
    assert bsub.main(["-b", "-cgsp", "2", "./program"]) == 18


def test_the_kept_files_are_the_users_code_in_athread_c():
    assert swacc.main(["-keep", "-c", "-DEXTRA=1", "src dir/scale.c", "half.c"]) == 0
    slave = Path("scale_slave.c").read_text("latin-1")
    assert "i++) /* the user's comment */ \n" in slave
    assert " a[i] = SCALE * shifted(a[i]) + EXTRA;\n" in slave
    assert "athread_spawn(scale_region1_" in Path("scale_host.c").read_text("latin-1")
    for side in ("host", "slave"):
        assert main("sw5cc", [f"-{side}", "-c", "-DEXTRA=1", "-Isrc dir", f"scale_{side}.c"]) == 0
    assert main("swacc", ["main.c", "scale_host.o", "scale_slave.o", "half.o", "-o", "kept"]) == 0
    assert bsub.main(["-b", "-n", "2", "-cgsp", "1", "./kept"]) == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-keep -c half.c", "would replace half_slave.c, which swacc did not write"),
        ("-c half.c -o half.c", "is also an input"),
        ("-c half.c main.c -o both.o", "several sources"),
        ("-slave -c half.c", "do not apply"),
        ("-c half.c -SCFlags", "needs a value"),
        ("-c -nonsense half.c", "unknown option"),
    ],
)
def test_bad_input_loses_nothing(words, message, capsys):
    Path("half_slave.c").write_text("mine")
    assert main("swacc", words.split()) == 2
    assert message in capsys.readouterr().err
    assert Path("half_slave.c").read_text() == "mine"
    assert Path("half.c").read_text() == ROUTINE
