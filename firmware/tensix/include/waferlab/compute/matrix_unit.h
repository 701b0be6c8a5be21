// The math core's commands for the matrix unit. On the other cores these functions do nothing.
#pragma once

#include "waferlab/compute/unpacker.h"

namespace waferlab::compute {

struct MathFields {
    Src src{};
    Shape shape = Shape::Whole;
    bool transpose = false, accumulate = false, wide = config::fp32_dst;
};

WAFERLAB_API uint32_t math_command(Op op, uint32_t tile, MathFields fields) {
    const bool multiplies = op == Op::Matmul || op == Op::Multiply;
    return command(op, fields.wide) | math_field::tile(tile) | math_field::src(fields.src) |
           math_field::fidelity(multiplies ? config::phases - 1 : 0) |
           math_field::transpose(fields.transpose) | math_field::accumulate(fields.accumulate) |
           math_field::shape(fields.shape);
}

WAFERLAB_API void math(Op op, uint32_t tile, MathFields fields) {
    if constexpr (core == Core::Math)
        instruction::issue(math_command(op, checked(tile), fields), 0);
}

WAFERLAB_API void math_on_scratch(Op op, MathFields fields) {
    issue_on<Core::Math>(math_command(op, scratch_tile, fields));
}

// Makes a tile of Dst the next operand in `src`.
WAFERLAB_API void move(Src src, uint32_t tile, bool wide = config::fp32_dst) {
    grant(src);
    math(Op::Move, tile, {.src = src, .wide = wide});
}

WAFERLAB_API void move_scratch(Src src) {
    grant(src);
    math_on_scratch(Op::Move, {.src = src});
}

static bool sums_accumulate = false, broadcast_sums_accumulate = false;  // as their inits said

// Silicon's multiplier always adds to Dst. Its adder does so only if the init asked for that.
WAFERLAB_API void elementwise(Op op, Operand a, Operand b, uint32_t tile, Shape shape, bool adds) {
    unpack_floats(Src::A, a);
    unpack_floats(Src::B, b);
    math(op, tile, {.shape = shape, .accumulate = adds || op == Op::Multiply});
}

}  // namespace waferlab::compute
