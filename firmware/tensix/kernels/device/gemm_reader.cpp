// Brings the blocks of A along this worker's row.
#include "gemm_line.h"
#include "gemm_shape.h"

void kernel_main() {
    const uint32_t y = get_arg_val<uint32_t>(1);
    constexpr auto a_args = TensorAccessorArgs<shape_args>();
    const auto a = TensorAccessor(a_args, get_common_arg_val<uint32_t>(0), get_tile_size(cb_a));
    Line<cb_a, workers_across, 0> row;

    for (uint32_t down = 0; down < passes_down; down++) {
        const uint32_t top = (down * workers_down + y) * block_rows;
        for (uint32_t across = 0; across < passes_across; across++) {
            for (uint32_t k = 0; k < all_depth; k += step_depth) {
                row.share(a, top * all_depth + k, block_rows, step_depth, all_depth);
            }
        }
    }
    noc_async_full_barrier(1);
}
