"""The headers and the runtime, in programs that run on the RTL."""

from pathlib import Path

import pytest

from tests.cosim.sunway.toolchain.running import SPAWNER, compiled, linked, results, spawning
from waferlab.cosim.sunway.toolchain.building import build
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.program import Program

PROGRAMS = Path(__file__).with_name("programs")
OTHER = "__thread_local int in_both_files; int from_another_file() { return in_both_files; }"
ASSEMBLY = """
  .globl slave_in_assembly
slave_in_assembly:
  addi sp, sp, -32
  sd a0, 8(sp)
  ldde v1, 4 + 4(sp)
  vsetivli zero, 4, e64, m1, ta, ma
  vmv.x.s a0, v1
  addi a0, a0, 2
  addi sp, sp, 32
  ret
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_part_of_the_api_does_what_the_manual_says(tmp_path, capfd, level):
    flags = level, "-w", "-fgnu89-inline", f"-I{PROGRAMS}"
    program = linked(
        tmp_path,
        compiled(tmp_path, "host.c", (PROGRAMS / "api_host.c").read_text(), *flags),
        compiled(tmp_path, "slave.c", (PROGRAMS / "api_slave.c").read_text(), *flags),
        compiled(tmp_path, "slave_other.c", OTHER),
        compiled(tmp_path, "slave_assembly.S", ASSEMBLY),
    )
    checks, failures = results(program, mesh=(2, 2))
    assert capfd.readouterr().out == "CPE 0.5 2!\n"
    assert (checks, failures) == (16 + 4 * 8 + 12, 0)


MISUSES = """#include <slave.h>
__thread_local double a[8];
void use(void *p) { asm volatile("" :: "r"(p) : "memory"); }
__attribute__((noinline)) void deep(void) { char frame[40000]; use(frame); }
void kernel(long *choice) {
  doublev4 v = 1;
  if (CASE == 0) ldm_malloc(70000);
  if (CASE == 1) { void *p = ldm_malloc(8); ldm_malloc(8); ldm_free(p, 8); ldm_free(p, 8); }
  if (CASE == 2) simd_store(v, a + 1 + *choice);
  if (CASE == 3) ldm_malloc(30000), deep();
  use(a);
}
"""


@pytest.mark.parametrize(
    ("case", "line", "words"),
    [(0, 7, "70,?000"), (1, 8, "free"), (2, 9, "align|multiple"), (3, 4, "stack")],
)
def test_misuse_is_a_fault_with_the_users_line(tmp_path, case, line, words):
    with pytest.raises(RunError, match=rf"slave\.c:{line}\b") as caught:
        results(spawning(tmp_path, MISUSES, f"-DCASE={case}", "-DROWS=3"))
    assert caught.match(f"(?i){words}")


def test_a_misaligned_vector_is_a_fault_without_the_optimiser_too(tmp_path):
    with pytest.raises(RunError, match=r"not aligned to 32 bytes\n  at \S*slave\.c:9\b"):
        results(spawning(tmp_path, MISUSES, "-DCASE=2", "-O0"))


def test_functions_with_large_frames_can_run_in_turn(tmp_path):
    text = """
    #define FILL(n) { volatile char a[40000]; a[*out] = n; return a[0]; }
    static long first(long *out) FILL(3)
    __attribute__((noinline)) long second(long *out) FILL(4)
    void kernel(long *out) { *out = first(out) + second(out); }
    """
    assert results(spawning(tmp_path, text))[0] == 7


def test_a_write_just_past_a_large_array_hits_no_variable(tmp_path):
    text = """
    volatile long large[4096] = {0}, small[8] = {0};
    static volatile long first, second;  /* the compiler merges these */
    void kernel(long *out) {
        out[1] = (long)large, small[0] = first = second = 1;
        for (volatile long at = 4096; at < 4200; at++) ((volatile long *)out[1])[at] = 9;
        *out = small[0] * first * second;
    }
    """
    assert results(spawning(tmp_path, text))[0] == 1


OLD_C = """#include <slave.h>
inline long twice(long x) { return 2 * x; }
static int untyped(a, b);
void kernel(long *out) {
  volatile int reply = 0;
  long words[2] = {twice(4), untyped(1, 2)};
  called_early(words);
  athread_put(PE_MODE, words, out, 16, &reply, 0, 0, 0);
  while (reply != 1);
  athread_get(PE_MODE, out + 1, words, 8, &reply, 0, 0);
  while (reply != 2);
  out[2] = words[0];
}
void called_early(long *words) { words[1] += other(); }
static int untyped(a, b) { return a + b; }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_what_the_vendors_compiler_only_warns_of_is_taken(tmp_path, level):
    flags = level, "-w", "-fgnu89-inline"
    other = "inline long twice(long x) { return 2 * x; } other() { return twice(10); }"
    program = linked(
        tmp_path,
        compiled(tmp_path, "host.c", SPAWNER),
        compiled(tmp_path, "slave.c", OLD_C, *flags),
        compiled(tmp_path, "slave_other.c", other, *flags),
    )
    assert results(program)[:3] == [8, 23, 23]


def test_an_instruction_of_ours_in_an_assembly_file_has_its_line(tmp_path):
    text = "#define ODD 4\n.globl slave_kernel\nslave_kernel:\n  nop\n  vldd v1, ODD(sp)\n  ret\n"
    objects = compiled(tmp_path, "host.c", SPAWNER), compiled(tmp_path, "slave.S", text)
    with pytest.raises(RunError, match=r"slave\.S:5\b"):
        results(linked(tmp_path, *objects))


def test_a_program_is_built_again_only_when_a_file_that_it_reads_changes(tmp_path):
    header, source = tmp_path / "value.h", tmp_path / "main.c"
    source.write_text('#include "value.h"\nlong results[1]; main() { *results = VALUE + MORE; }')
    program = Program(Floorplan(SMALL, 1, 1), [source], [], {"MORE": 10})
    header.write_text("#define VALUE 1")
    first = build(program)
    assert build(program) == first
    assert b"__libc_start_main" not in first.read_bytes()
    header.write_text("#define VALUE 2")
    assert results(build(program)) == [12]
    header.write_text("#define VALUE ?")
    with pytest.raises(InputError, match=r"main\.c:2:\d+: error"):
        build(program)


CXX_HOST = """
#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <vector>
extern "C" {
#include <athread.h>
void SLAVE_FUN(kernel)(void *);
}
long results[3];
template <class T> __attribute__((noinline)) T side(T x) { return x + 1; }
int main() {
  std::vector<double> v{3, 1, 2};
  std::sort(v.begin(), v.end());
  std::map<std::string, double> m{{"least", v[0]}};
  try { results[1] = v.at(7); } catch (const std::out_of_range &) { results[1] = side(0L); }
  athread_init(), athread_spawn(kernel, results), athread_join();
  std::ostringstream text;
  text << m["least"] << " " << std::ifstream("absent").good();
  std::cout << text.str() << std::endl;
}
"""
CXX_SLAVE = """
#include <slave.h>
template <class T> __attribute__((noinline)) T side(T x) { return x + 2 + _MYID; }
extern "C" void kernel(long *out) {
  float *volatile four = new float[4]{1, 2, 3, 4};
  floatv4 f;
  simd_load(f, four);
  out[0] = side(0L), out[2] = ((doublev4)f)[3];
}
"""


@pytest.mark.slow
def test_cxx_has_containers_exceptions_and_streams(tmp_path, capfd):
    host = compiled(tmp_path, "host.cpp", CXX_HOST)
    program = linked(tmp_path, host, compiled(tmp_path, "slave.cpp", CXX_SLAVE))
    assert results(program) == [2, 1, 4]
    assert capfd.readouterr().out == "1 0\n"
