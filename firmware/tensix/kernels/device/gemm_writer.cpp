// Brings the blocks of B down this worker's column, and takes its blocks of C to DRAM.
#include "gemm_line.h"
#include "gemm_shape.h"

void kernel_main() {
    const uint32_t x = get_arg_val<uint32_t>(0), y = get_arg_val<uint32_t>(1);
    constexpr auto b_args = TensorAccessorArgs<shape_args>();
    constexpr auto c_args = TensorAccessorArgs<b_args.next_compile_time_args_offset()>();
    const auto b = TensorAccessor(b_args, get_common_arg_val<uint32_t>(0), get_tile_size(cb_b));
    const auto c = TensorAccessor(c_args, get_common_arg_val<uint32_t>(1), get_tile_size(cb_c));
    Line<cb_b, workers_down, 2> column;

    for (uint32_t down = 0; down < passes_down; down++) {
        const uint32_t top = (down * workers_down + y) * block_rows;
        for (uint32_t across = 0; across < passes_across; across++) {
            const uint32_t left = (across * workers_across + x) * block_columns;
            for (uint32_t k = 0; k < all_depth; k += step_depth) {
                column.share(b, k * all_columns + left, step_depth, block_columns, all_columns);
            }
            for (uint32_t row = top; row < top + block_rows; row++) {
                cb_wait_front(cb_c, block_columns);
                for (uint32_t tile = 0; tile < block_columns; tile++) {
                    const uint32_t address = get_read_ptr(cb_c) + tile * get_tile_size(cb_c);
                    noc_async_write_page(row * all_columns + left + tile, c, address);
                }
                noc_async_writes_flushed();
                cb_pop_front(cb_c, block_columns);
            }
        }
    }
    noc_async_full_barrier(1);
}
