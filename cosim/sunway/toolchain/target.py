"""What clang is told about the cores, and about the C that Sunway programs are written in."""

from functools import cache
from pathlib import Path

from waferlab.cosim.toolchain import clang
from waferlab.firmware import sunway
from waferlab.firmware.sunway import calls, memory_map
from waferlab.firmware.sunway.cores import EVERYONE, Csr, Mode, Role
from waferlab.firmware.sunway.faults import Fault

INCLUDE, RUNTIME = (Path(sunway.__file__).parent / name for name in ("include", "runtime"))
PREFIX = "slave_"  # of a CPE's functions

SCALAR = clang.Target(64, "mafd", "lp64d")  # for the libraries
# The cores lack Zihintntl. Its hints only mark the accesses that `peephole` rewrites.
VECTOR = clang.Target(64, "mafd_zve64d_zvl256b_zihintntl", "lp64d")
SECTIONS = "-ffunction-sections", "-fdata-sections"
CODE_GENERATION = (
    *(*SECTIONS, "-mtune=sifive-7-series", "-mrvv-vector-bits=256"),
    *("-mllvm", "-misched-prera-direction=bottomup"),  # it hides the latency of an FMA better
    # A large frame that is inlined would fill the LDM while its caller's other callees run.
    *("-mllvm", "-inline-max-stacksize=2048"),
    # So vectors appear only where the program has them, and each fits in one register.
    *("-fno-vectorize", "-fno-slp-vectorize", "-mno-implicit-float"),
    *("-mllvm", "-riscv-v-fixed-length-vector-lmul-max=1"),
    *("-mllvm", "-lower-interleaved-accesses=false"),
)
_DIALECT = (
    *("-fsigned-char", "-fno-strict-aliasing", "-fwrapv", "-fno-finite-loops", "-fno-math-errno"),
    *("-fno-stack-protector", "-Wno-empty-body", "-Wno-section", "-Wno-unknown-pragmas"),
    *("-Wno-unknown-warning-option", "-Wno-invalid-source-encoding"),
    "-fno-optimize-sibling-calls",  # so that a fault in the library can be traced to its caller
    # Programs count on a dma_desc, which is an integer of 256 bits, starting as zeros.
    *("-ftrivial-auto-var-init=zero", "-ftrivial-auto-var-init-max-size=32"),
    *("-Xclang", "-fexperimental-max-bitint-width=256"),
)
_OLD_C = (
    *("-std=gnu11", "-fcommon", "-Wno-implicit-int", "-Wno-deprecated-non-prototype"),
    *("-Wno-error=implicit-function-declaration", "-Wno-error=int-conversion"),
    *("-Wno-error=incompatible-pointer-types", "-Wno-error=incompatible-function-pointer-types"),
    *("-Wno-error=return-mismatch", "-fasm", "-D_LARGEFILE64_SOURCE"),
)
_OLD_CXX = "-std=gnu++14", "-Wno-error=c++11-narrowing", "-Wno-reserved-user-defined-literal"
_LIBCXX = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "PSTL_BACKEND_SERIAL", "HAS_MUSL_LIBC=1"),
    *(f"HAS_{part}=1" for part in ("THREADS", "MONOTONIC_CLOCK", "FILESYSTEM", "LOCALIZATION")),
    *(f"HAS_{part}=1" for part in ("UNICODE", "WIDE_CHARACTERS", "RANDOM_DEVICE", "TERMINAL")),
    *("HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0", "HAS_TIME_ZONE_DATABASE=0"),
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)
LANGUAGES = {
    **dict.fromkeys((".c", ".i"), "c"),
    **dict.fromkeys((".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".ii"), "c++"),
    **dict.fromkeys((".s", ".S", ".sx"), "assembler-with-cpp"),
}


def front_flags(role: Role, language: str = "c") -> list[str]:
    """All that clang needs to read a source. The user's own flags go after these."""
    cxx = language == "c++"
    return [
        *(*VECTOR.core_flags, *CODE_GENERATION, "-Qunused-arguments", "-O2", "-gline-tables-only"),
        *(*_DIALECT, *(_OLD_CXX if cxx else _OLD_C), *constants()),
        *("-D__sw_host__" if role is Role.MPE else "-D__sw_slave__", "-D__waferlab__"),
        *(f"-isystem{INCLUDE}", *(cxx_headers() if cxx else ()), *VECTOR.c_headers),
        *(() if language.startswith("assembler") else ("-include", "sw_keywords.h")),
        *("-x", language),
    ]


def cxx_headers() -> list[str]:
    folders = (clang.home() / "lib" / name / "include" for name in ("libcxx", "libcxxabi"))
    return [*(f"-isystem{each}" for each in folders), *(f"-D_LIBCPP_{each}" for each in _LIBCXX)]


@cache
def constants() -> tuple[str, ...]:
    """The numbers of the Python tables, as macros such as `__SW_CSR_ROW`."""
    tables = {"CSR": Csr, "MODE": Mode, "FAULT": Fault, "CALL": calls.Call}
    values = {f"{kind}_{each.name}": int(each) for kind in tables for each in tables[kind]}
    values |= {name: value for name, value in vars(memory_map).items() if name.isupper()}
    values |= {"EVERYONE": EVERYONE, "MAX_RANKS": calls.MAX_RANKS}
    values |= {"FORMAT_VERSION": calls.FORMAT_VERSION}
    numbers = (f"-D__SW_{name}={value:#x}" for name, value in values.items())
    return f'-D__SW_NOTE_OWNER="{calls.NOTE_OWNER}"', *numbers
