// Copies from a buffer to Dst.
#pragma once

#include "waferlab/compute/matrix_unit.h"
#include "waferlab/vector/run.h"

namespace waferlab::compute {

static bool copies_transposed = false;  // as the last `copy_init` said

// The tile has the upper halves of its elements, and the scratch tile has the lower.
template <typename Word = vector::Uint>
WAFERLAB_API void join_halves(uint32_t tile) {
    vector::in_place([](Word high, Word low) { return (high & 0xFFFF0000) | (low >> 16); }, tile,
                     scratch_tile);
}

// Only SrcA can be transposed and only SrcB broadcast, so then the halves go one after the other.
template <typename Word = vector::Uint>
WAFERLAB_API void copy_exactly(Operand from, uint32_t tile, MathFields fields) {
    fields.wide = true;
    unpack(fields.src, from, Format::High);
    if (fields.transpose || fields.shape != Shape::Whole) {
        unpack(fields.src, from, Format::Low);
        math(Op::Copy, tile, fields);
        math_on_scratch(Op::Copy, fields);
        join_halves<Word>(tile);
    } else {
        unpack(Src::B, from, Format::Low);
        math(Op::Copy, tile, {.src = Src(uint32_t(Src::A) | uint32_t(Src::B)), .wide = true});
    }
}

template <Shape shape = Shape::Whole>
WAFERLAB_API void copy(Operand from, uint32_t tile, bool transpose = false) {
    const Src src = shape == Shape::Whole ? Src::A : Src::B;
    const MathFields fields{.src = src, .shape = shape, .transpose = transpose};
    if constexpr (exact.mask != 0) {
        if (exact.has(from.id)) return copy_exactly(from, tile, fields);
    }
    unpack(src, from, layout(from.id));
    math(Op::Copy, tile, fields);
}

}  // namespace waferlab::compute
