"""The C++ library, in parts of rising size, so that a program waits only for what it needs."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import announced
from waferlab.cosim.sunway.toolchain.compiling import scratch
from waferlab.cosim.sunway.toolchain.target import SCALAR, SECTIONS, cxx_headers
from waferlab.cosim.toolchain import clang

# For each part and library, the stems of its files.
_PARTS = {
    "exceptions and containers": {
        "libunwind": "libunwind UnwindLevel1 UnwindLevel1-gcc-ext UnwindRegisters*",
        "libcxxabi": """abort_message cxa_aux_runtime cxa_default_handlers cxa_exception cxa_guard
            cxa_exception_storage cxa_handlers cxa_personality cxa_thread_atexit cxa_virtual
            fallback_malloc private_typeinfo stdlib_*""",
        "libcxx": """exception functional hash memory new_helpers stdexcept string vector
            verbose_abort""",
    },
    "streams, sorting and clocks": {
        "libcxx": """algorithm call_once chrono error_category ios ios.instantiations iostream
            locale mutex mutex_destructor system_error""",
    },
    "remaining parts": {
        "libcxxabi": "cxa_demangle cxa_vector",
        "libcxx": """any atomic bind charconv condition_variable* expected fstream future
            memory_resource optional ostream print random random_shuffle regex ryu/* shared_mutex
            strstream thread valarray variant filesystem/*""",
    },
}
_DEFINES = (
    *("NDEBUG", "_LIBCPP_BUILDING_LIBRARY", "LIBCXX_BUILDING_LIBCXXABI", "LIBC_NAMESPACE=__libc"),
    *("_LIBCXXABI_BUILDING_LIBRARY", "LIBCXXABI_NON_DEMANGLING_TERMINATE", "_GNU_SOURCE"),
    # The unwinder then finds its tables by the linker script's symbols.
    *("_LIBUNWIND_IS_BAREMETAL", "_LIBUNWIND_IS_NATIVE_ONLY", "_LIBUNWIND_HAS_NO_THREADS"),
)


def archives() -> Iterator[Path]:
    """Each is compiled when it is first asked for."""
    return map(_archive, _PARTS)


def _archive(part: str) -> Path:
    root = clang.home() / "lib"
    sources = [
        file
        for library, stems in _PARTS[part].items()
        for stem in stems.split()
        for suffix in ("c", "cpp", "S")
        for file in sorted((root / library / "src").glob(f"{stem}.{suffix}"))
    ]
    folders = "libcxx/src", "libcxx/libc", "libunwind/include"
    flags = [
        *(*SCALAR.core_flags, *SECTIONS, "-O1", "-w", "-fsigned-char", "-funwind-tables"),
        *("-Qunused-arguments", *(f"-D{each}" for each in _DEFINES)),
        *(f"-I{root / each}" for each in folders),
    ]

    def compile_one(source: Path, output: str) -> None:
        own = ["-std=c++23", *cxx_headers()] if source.suffix == ".cpp" else []
        if "libunwind" in source.parts[-3:]:
            own += "-fno-rtti", "-fexceptions" if source.suffix == ".c" else "-fno-exceptions"
        clang.run("clang", *flags, *own, *SCALAR.c_headers, "-c", str(source), "-o", output)

    def build(folder: Path) -> None:
        with announced(f"compiling the C++ library's {part}, once"), scratch() as work:
            objects = [str(work / f"{n}-{each.stem}.o") for n, each in enumerate(sources)]
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(compile_one, sources, objects))
            clang.run("ar", "rcs", str(folder / "libc++.a"), *objects)

    key = [clang.identity(), *flags, *cxx_headers(), *map(str, sources)]
    return cached("c++-library", key, build) / "libc++.a"
