// The weighted sum of seven tiles, in f32. An eighth masks what is no cell of the grid.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/mask.h"
#include "api/compute/tile_move_copy.h"

#include "stencil.h"

constexpr uint32_t sum = 0, term = 1;

void take(uint32_t dst) {
    cb_wait_front(cb_terms, 1);
    copy_tile(cb_terms, 0, dst);
    cb_pop_front(cb_terms, 1);
}

void take_weighted(uint32_t dst, uint32_t point) {
    take(dst);
    binop_with_scalar_tile_init();
    mul_unary_tile(dst, get_common_arg_val<uint32_t>(point));
}

void kernel_main() {
    compute_kernel_hw_startup(cb_terms, cb_result);
    copy_tile_init(cb_terms);

    for (uint32_t tile = 0; tile < steps * tiles; tile++) {
        tile_regs_acquire();
        take_weighted(sum, 0);
        for (uint32_t point = 1; point < points; point++) {
            take_weighted(term, point);
            add_binary_tile_init();
            add_binary_tile(sum, term, sum);
        }
        take(term);
        mask_tile_init();
        mask_tile(sum, term);
        tile_regs_commit();

        cb_reserve_back(cb_result, 1);
        tile_regs_wait();
        pack_tile(sum, cb_result);
        tile_regs_release();
        cb_push_back(cb_result, 1);
    }
}
