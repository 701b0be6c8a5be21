"""Between an f32 and an integer of over 64 bits, for which LLVM would call a library."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.codegen.ir import Code
from waferlab.firmware.floats import F32

LLVM_BITS = 64  # the widest that LLVM's code and codegen/support/ convert
_EXPONENT_ONES = (1 << F32.exponent_bits) - 1


def to_single(code: Code, source: types.Integer, number: str) -> str:
    """Round the top 64 bits, of which the lowest stands for all below, and then scale."""
    emit, wide = code.value, str(source.llvm)
    negative = emit(f"icmp slt {wide} {number}, 0") if source.signed else "false"
    size = emit(f"select i1 {negative}, {wide} {emit(f'sub {wide} 0, {number}')}, {wide} {number}")
    zeros = code.intrinsic(wide, f"ctlz.{wide}", f"{wide} {size}", "i1 false")
    excess = f"{wide} {source.bits - LLVM_BITS}", f"{wide} {zeros}"
    shift = code.intrinsic(wide, f"usub.sat.{wide}", *excess)
    top = emit(f"lshr {wide} {size}, {shift}")
    inexact = emit(f"icmp ne {wide} {emit(f'shl {wide} {top}, {shift}')}, {size}")
    parts = emit(f"trunc {wide} {top} to i64"), emit(f"zext i1 {inexact} to i64")
    rounded = emit(f"uitofp i64 {emit(f'or i64 {parts[0]}, {parts[1]}')} to float")
    count = emit(f"trunc {wide} {shift} to i32")
    power = code.intrinsic("i32", "umin.i32", f"i32 {count}", f"i32 {F32.bias}")
    bits = emit(f"shl i32 {emit(f'add i32 {power}, {F32.bias}')}, {F32.fraction_bits}")
    scaled = emit(f"fmul float {rounded}, {emit(f'bitcast i32 {bits} to float')}")
    return emit(f"select i1 {negative}, float {emit(f'fneg float {scaled}')}, float {scaled}")


def from_single(code: Code, number: str, to: types.Integer) -> str:
    """Towards zero, stopping at the ends of the range. NaN gives 0."""
    emit, wide, limit = code.value, str(to.llvm), min(to.bits - to.signed, F32.bias + 1)

    def pick(condition: str, then: object, otherwise: object) -> str:
        return emit(f"select i1 {condition}, {wide} {then}, {wide} {otherwise}")

    bits = emit(f"bitcast float {number} to i32")
    field = emit(f"and i32 {emit(f'lshr i32 {bits}, {F32.fraction_bits}')}, {_EXPONENT_ONES}")
    one = 1 << F32.fraction_bits
    significand = emit(f"or i32 {emit(f'and i32 {bits}, {one - 1}')}, {one}")
    shift = emit(f"sub i32 {field}, {F32.bias + F32.fraction_bits}")
    up, down = (
        code.intrinsic("i32", "smax.i32", f"i32 {each}", "i32 0")
        for each in (shift, emit(f"sub i32 0, {shift}"))
    )
    down = code.intrinsic("i32", "umin.i32", f"i32 {down}", "i32 31")
    whole = emit(f"lshr i32 {significand}, {down}")
    moved = (emit(f"zext i32 {each} to {wide}") for each in (whole, up))
    size = emit(f"shl {wide} {', '.join(moved)}")
    negative = emit(f"icmp slt i32 {bits}, 0")
    inside = pick(negative, emit(f"sub {wide} 0, {size}") if to.signed else 0, size)
    too_large = emit(f"icmp uge i32 {field}, {F32.bias + limit}")
    result = pick(too_large, pick(negative, to.lowest, to.highest), inside)
    return pick(emit(f"fcmp uno float {number}, 0.0"), 0, result)
