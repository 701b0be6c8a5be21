// Adds up all the tiles of both streams, in the matrix unit.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"

void kernel_main() {
    constexpr uint32_t tiles = get_compile_time_arg_val(0), cb_sums = 16;
    compute_kernel_hw_startup(0, 1, cb_sums);
    add_init(0, 1, /*acc_to_dest=*/true);

    tile_regs_acquire();
    for (uint32_t tile = 0; tile < tiles; tile++) {
        cb_wait_front(0, 1);
        cb_wait_front(1, 1);
        add_tiles(0, 1, 0, 0, 0);
        cb_pop_front(0, 1);
        cb_pop_front(1, 1);
    }
    tile_regs_commit();

    cb_reserve_back(cb_sums, 1);
    tile_regs_wait();
    pack_tile(0, cb_sums);
    tile_regs_release();
    cb_push_back(cb_sums, 1);
}
