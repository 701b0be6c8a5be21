"""What the compiler and the linker refuse, and how they say so."""

import pytest

from tests.cosim.sunway.toolchain.running import SPAWNER, compiled, linked, spawning
from waferlab.cosim.toolchain.clang import Rejected


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ('asm("vlog3r2 %0" : "=r"(v));', "the SW64 instruction `vlog3r2` is not supported"),
        ('asm("rcsr %0, 77" : "=r"(*p));', "can read only the registers 0, 1, 2, 4"),
        ('asm("vldd $3, 0(%0)" :: "r"(p));', r"the SW64 operand `\$3`"),
        ('asm("putr %0" :: "r"(v));', "`putr` takes 2 operands, not 1"),
        ('asm volatile("addi a0, a0, 99999");', "addi a0, a0, 99999"),
        ('asm volatile("vsetivli zero, 8, e64, m2, ta, ma; vadd.vv v2, v2, v2");', "cores lack"),
        ("athread_get(RANK_MODE, p, p, 8, p, 0, 0, 0);", "'RANK_MODE' is unavailable"),
    ],
)
def test_a_statement_that_cannot_work_is_refused_with_its_line(tmp_path, statement, message):
    text = f"#include <slave.h>\nvoid kernel(long *p, doublev4 v) {{\n{statement}\n}}"
    with pytest.raises(Rejected, match=rf"slave\.c:3:.*error: .*{message}"):
        compiled(tmp_path, "slave.c", text)


def test_a_file_of_sw64_assembly_is_refused_by_name(tmp_path):
    with pytest.raises(Rejected, match=r"slave\.s:3: error: `ldi` is SW64 assembly"):
        compiled(tmp_path, "slave.s", "\t.set noat\nf:\n\tldi $30,-16($30)\n\tret $31,($26),1\n")


def test_the_mpe_cannot_reach_an_ldm(tmp_path):
    with pytest.raises(Rejected, match="h2ldm and IO_addr are not supported"):
        compiled(tmp_path, "host.c", "#include <athread.h>\nf() { h2ldm(x, 0, 0) = 1; }")


def test_static_data_that_overfills_the_ldm_is_listed(tmp_path):
    text = "__thread_local char a[60000], b[9000]; void kernel(char **p) { *p = a, p[1] = b; }"
    with pytest.raises(Rejected, match=r"LDM has 65,536.*\n +60,000  a\n +9,000  b\n"):
        spawning(tmp_path, text)


def test_a_hosts_function_does_not_stand_in_for_a_cpes(tmp_path):
    with pytest.raises(Rejected, match=r"(?s)undefined symbol: slave_kernel.*with -slave"):
        linked(tmp_path, compiled(tmp_path, "host.c", SPAWNER + "void kernel() {}"))


def test_ldm_variables_of_one_name_and_two_types_are_not_merged(tmp_path):
    first = compiled(tmp_path, "slave1.c", "__thread_local int a[4]; void kernel() { a[0] = 1; }")
    second = compiled(tmp_path, "slave2.c", "__thread_local int a[400];")
    with pytest.raises(Rejected, match="duplicate symbol: a"):
        linked(tmp_path, compiled(tmp_path, "host.c", SPAWNER), first, second)
