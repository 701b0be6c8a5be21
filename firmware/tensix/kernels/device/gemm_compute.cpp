// Multiplies a part of the block at a time, as much as fits in Dst. The packer adds up the steps.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/compute/pack.h"
#include "gemm_shape.h"

constexpr uint32_t part_rows = get_compile_time_arg_val(shape_args);
constexpr uint32_t part_columns = get_compile_time_arg_val(shape_args + 1);

// The part at (`top`, `left`) goes to the buffer from the tile `first` on.
void multiply_part(uint32_t top, uint32_t left, uint32_t first) {
    tile_regs_acquire();
    for (uint32_t k = 0; k < step_depth; k++) {
        const uint32_t a = top * step_depth + k, b = k * block_columns + left;
        matmul_block(cb_a, cb_b, a, b, 0, false, part_columns, part_rows, step_depth);
    }
    tile_regs_commit();

    tile_regs_wait();
    for (uint32_t row = 0; row < part_rows; row++) {
        for (uint32_t column = 0; column < part_columns; column++) {
            pack_tile<true>(row * part_columns + column, cb_c, first + row * block_columns + column);
        }
    }
    tile_regs_release();
}

void kernel_main() {
    compute_kernel_hw_startup<SrcOrder::Reverse>(cb_a, cb_b, cb_c);
    matmul_block_init(cb_a, cb_b, false, part_columns, part_rows, step_depth);

    for (uint32_t pass = 0; pass < passes_down * passes_across; pass++) {
        cb_reserve_back(cb_c, block_rows * block_columns);
        for (uint32_t step = 0; step < steps; step++) {
            const bool is_last = step == steps - 1;
            pack_reconfig_l1_acc(step > 0);
            cb_wait_front(cb_a, block_rows * step_depth);
            cb_wait_front(cb_b, step_depth * block_columns);
            for (uint32_t top = 0; top < block_rows; top += part_rows) {
                // In the last step each finished row is pushed, which moves the buffer's start.
                const uint32_t first = is_last ? 0 : top * block_columns;
                for (uint32_t left = 0; left < block_columns; left += part_columns) {
                    multiply_part(top, left, first + left);
                }
                if (is_last) cb_push_back(cb_c, part_rows * block_columns);
            }
            cb_pop_front(cb_a, block_rows * step_depth);
            cb_pop_front(cb_b, step_depth * block_columns);
        }
    }
}
