"""Arithmetic that the scalar core lacks, which software then does with the same results.

LLVM calls a routine of support/ for each operation that its target has no instruction for. It knows
no FPU that cannot divide, and would do a multiply-add of halves in f64, so those are replaced here.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from waferlab.firmware.image import SourceLine
from waferlab.firmware.wse.arch import Arch

_SUPPORT = Path(__file__).with_name("support")
_CALLED = re.compile(r"^\t(?:call|tail)\t(\w+)$", re.MULTILINE)
_FLAGS = r"(?:(?:nnan|ninf|nsz) )*"
_QUOTIENT = re.compile(rf"= fdiv {_FLAGS}(float|half) ([^,]+), ([^,\n]+)")

_DEFINITIONS = {
    "quotient.half": """
define internal half @quotient.half(half %a, half %b) nounwind {
  %x = fpext half %a to float
  %y = fpext half %b to float
  %single = call float @__divsf3(float %x, float %y)
  %result = fptrunc float %single to half
  ret half %result
}""",
    "root.half": """
define internal half @root.half(half %a) nounwind {
  %x = fpext half %a to float
  %single = call float @sqrtf(float %x)
  %result = fptrunc float %single to half
  ret half %result
}""",
    # The product is exact. Knuth's two-sum finds what the sum loses, and with that the sum is
    # rounded to odd, after which a second rounding does no harm.
    "multiply_add.half": """
define internal half @multiply_add.half(half %a, half %b, half %c) nounwind {
  %x = fpext half %a to float
  %y = fpext half %b to float
  %addend = fpext half %c to float
  %product = fmul float %x, %y
  %sum = fadd float %product, %addend
  %addend.kept = fsub float %sum, %product
  %product.kept = fsub float %sum, %addend.kept
  %addend.lost = fsub float %addend, %addend.kept
  %product.lost = fsub float %product, %product.kept
  %lost = fadd float %addend.lost, %product.lost
  %inexact = fcmp one float %lost, 0.0
  %sum.bits = bitcast float %sum to i32
  %lost.bits = bitcast float %lost to i32
  %signs = xor i32 %sum.bits, %lost.bits
  %excess = lshr i32 %signs, 31
  %truncated = sub i32 %sum.bits, %excess
  %odd = or i32 %truncated, 1
  %bits = select i1 %inexact, i32 %odd, i32 %sum.bits
  %single = bitcast i32 %bits to float
  %result = fptrunc float %single to half
  ret half %result
}""",
    # With `nobuiltin`, LLVM cannot turn a call back into the instruction.
    "sqrtf": "declare float @sqrtf(float) nounwind nobuiltin",
    "__divsf3": "declare float @__divsf3(float, float) nounwind",
}


def llvm_features(arch: Arch) -> str:
    features = {
        "+m": arch.multiply and arch.divide,
        "+zmmul": arch.multiply and not arch.divide,
        "+zfinx": arch.scalar_fpu,
        "+zhinx": _has_halves(arch),
    }
    return ",".join(name for name, is_there in features.items() if is_there)


def _has_halves(arch: Arch) -> bool:
    return arch.scalar_fpu and arch.f16


def is_complete(arch: Arch) -> bool:
    """Whether the core does every operation on floats itself."""
    return _has_halves(arch) and arch.divide


def with_calls(module: str, arch: Arch) -> str:
    """Optimised IR, with calls in place of what LLVM would wrongly leave to the core."""

    def redirected(text: str, intrinsic: str, routine: str) -> str:
        return re.sub(rf"(call .*@)llvm\.{re.escape(intrinsic)}\(", rf"\g<1>{routine}(", text)

    def quotient(found: re.Match[str]) -> str:
        type_, dividend, divisor = found.groups()
        routine = "__divsf3" if type_ == "float" else "quotient.half"
        return f"= call {type_} @{routine}({type_} {dividend}, {type_} {divisor})"

    if not arch.divide:
        module = _QUOTIENT.sub(quotient, module)
        module = redirected(redirected(module, "sqrt.f32", "sqrtf"), "sqrt.f16", "root.half")
    if not _has_halves(arch):
        module = redirected(module, "fma.f16", "multiply_add.half")
    for name, definition in _DEFINITIONS.items():
        if f"@{name}(" in module:
            module += f"\n{definition}"
    return module


def support(assembly: str, arch: Arch) -> Iterator[tuple[str, SourceLine | None]]:
    """The lines to put after `assembly`. Of their routines, only those it needs are assembled.

    A routine says which others it wants, so it must come before them.
    """
    if not (wanted := _CALLED.findall(assembly)):
        return
    symbols = {f"WANT_{name}": 1 for name in wanted}
    symbols |= {"HAS_MULTIPLY": int(arch.multiply), "HAS_DIVIDE": int(arch.divide)}
    yield from ((f"{name} = {value}", None) for name, value in symbols.items())
    files = ["macros", "core", "fpu" if arch.scalar_fpu else "conversions"]
    files += ["integers"] * (not (arch.multiply and arch.divide))
    files += ["floats", "halves", "rounding"] * (not is_complete(arch))
    for name in files:
        lines = (_SUPPORT / f"{name}.s").read_text(encoding="utf-8").split("\n")
        for number, line in enumerate(lines, 1):
            yield line, SourceLine(f"<support/{name}>", number, line.strip())
