// Adds in the vector unit, since the matrix unit would keep only 11 bits of each number.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/tile_move_copy.h"

#include "allreduce.h"

void take(uint32_t cb, uint32_t dst) {
    cb_wait_front(cb, 1);
    copy_tile(cb, 0, dst);
    cb_pop_front(cb, 1);
}

void add(uint32_t cb) {
    take(cb, 1);
    add_binary_tile(0, 1, 0);
}

void kernel_main() {
    const bool has_west = get_arg_val<uint32_t>(0), has_north = get_arg_val<uint32_t>(1);
    compute_kernel_hw_startup(own, cb_sum);
    copy_tile_init(own);
    add_binary_tile_init();

    for (uint32_t tile = 0; tile < tiles; tile++) {
        tile_regs_acquire();
        take(own, 0);
        if (has_west) add(from_west);
        if (has_north) add(from_north);
        tile_regs_commit();

        cb_reserve_back(cb_sum, 1);
        tile_regs_wait();
        pack_tile(0, cb_sum);
        tile_regs_release();
        cb_push_back(cb_sum, 1);
    }
}
