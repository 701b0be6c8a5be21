"""Random C on the MPE and on a CPE, against a build for the computer that runs the tests."""

import ctypes
import platform

import numpy as np
import pytest

from tests.cosim.sunway.toolchain import random_c
from tests.cosim.sunway.toolchain.running import compiled, linked, results
from waferlab.cosim.toolchain import clang

LEVELS = "-O0", "-O1", "-O2", "-O3", "-Os"
FLAGS = "-w", "-ffp-contract=off"
HOST = """
#include <athread.h>
extern SLAVE_FUN(kernel)();
unsigned long results[2][{count}];
main() {{ athread_init(); athread_spawn(kernel, results[1]); all(results[0]); athread_join(); }}
"""


def natively(folder, text, count):
    source, code, library = (str(folder / f"native.{suffix}") for suffix in ("c", "o", "so"))
    (folder / "native.c").write_text(text)
    target = f"--target={platform.machine()}-linux-gnu", "-fPIC", "-fsigned-char", "-fwrapv"
    clang.run("clang", *target, *FLAGS, "-fno-math-errno", "-c", source, "-o", code)
    clang.run("ld.lld", "-shared", code, "-o", library)
    hashes = (ctypes.c_uint64 * count)()
    ctypes.CDLL(library).all(hashes)
    return list(hashes)


def check(folder, seeds, host_level, slave_level):
    calls = "".join(f"out[{n}] = f{seed}();" for n, seed in enumerate(seeds))
    text = random_c.PRELUDE + "".join(random_c.program(seed, f"f{seed}") for seed in seeds)
    text += f"void all(word *out) {{ {calls} }}\n"
    kernel = "void kernel(word *out) { all(out); }"
    program = linked(
        folder,
        compiled(folder, "host.c", text + HOST.format(count=len(seeds)), host_level, *FLAGS),
        compiled(folder, "slave.c", text + kernel, slave_level, *FLAGS),
    )
    expected = natively(folder, text, len(seeds))
    assert len(set(expected)) == len(seeds)
    assert results(program, dtype=np.uint64) == expected * 2


@pytest.mark.parametrize(("seed", "host", "slave"), [(0, "-O0", "-O2"), (2, "-O2", "-O0")])
def test_a_few_random_programs_agree_with_a_native_build(tmp_path, seed, host, slave):
    check(tmp_path, [seed, seed + 1], host, slave)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(50))
def test_many_random_programs_agree_with_a_native_build(tmp_path, batch):
    seeds = range(100 + 4 * batch, 104 + 4 * batch)
    check(tmp_path, seeds, LEVELS[batch // 5 % 5], LEVELS[batch % 5])
