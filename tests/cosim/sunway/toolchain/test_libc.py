"""Finding the files of the C library that a program needs."""

import re

import pytest

from waferlab.cosim.sunway.toolchain import libc
from waferlab.cosim.toolchain import clang

HEADERS = "pthread unistd fcntl dirent signal setjmp sys/stat sys/mman "
HEADERS += "stdio stdlib string strings math complex time ctype wchar fenv locale inttypes sys/time"
# The program has the first, and musl only declares the others.
ABSENT = {"main", *(f"pthread_mutexattr_{verb}prioceiling" for verb in ("get", "set"))}


@pytest.mark.slow
def test_every_function_of_the_common_headers_is_found_with_all_that_it_needs():
    folder = clang.home() / "lib/libc/include/generic-musl"
    text = "".join((folder / f"{name}.h").read_text() for name in HEADERS.split())
    names = set(re.findall(r"^(?!static|typedef)\w[\w *]*[ *](\w+) ?\(.*\);$", text, re.MULTILINE))
    assert len(names) > 500
    members = libc.members_for(names)
    needed = names.union(*(each.needs for each in members))
    missing = needed.difference(*(each.defines for each in members))
    assert missing == ABSENT, missing ^ ABSENT
