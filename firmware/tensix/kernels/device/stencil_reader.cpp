// Fills the halo, and then gives the compute kernel each tile of cells at its seven offsets.
#include "stencil_sides.h"

void fetch_halo(uint32_t cells) {
    const uint32_t first = cells + row_bytes, last = cells + rows * row_bytes;
    if (exists(north)) noc_async_read(at(north, last), cells, row_bytes);
    if (exists(south)) noc_async_read(at(south, first), last + row_bytes, row_bytes);
    for (uint32_t row = first; row <= last; row += row_bytes) {
        const uint32_t left = row + column_bytes, right = row + columns * column_bytes;
        if (exists(west)) noc_async_read(at(west, right), row, column_bytes);
        if (exists(east)) noc_async_read(at(east, left), right + column_bytes, column_bytes);
    }
    noc_async_read_barrier();
}

// Each quarter of a column goes on where the one before it ends.
void join_folds(uint32_t cells) {
    for (uint32_t row = 1; row <= rows; row++) {
        for (uint32_t column = 1; column <= columns; column++) {
            auto word = reinterpret_cast<volatile uint32_t(*)[4]>(
                cells + row * row_bytes + column * column_bytes);
            for (uint32_t fold = 1; fold < 4; fold++) {
                word[0][fold] = word[words][fold - 1];
                word[words + 1][fold - 1] = word[1][fold];
            }
        }
    }
}

void give(uint32_t address) {
    cb_reserve_back(cb_terms, 1);
    noc_async_read(get_noc_addr(address), get_write_ptr(cb_terms), tile_bytes);
    noc_async_read_barrier();
    cb_push_back(cb_terms, 1);
}

void kernel_main() {
    constexpr uint32_t offsets[points] = {
        0, -row_bytes, row_bytes, -column_bytes, column_bytes, -word_bytes, word_bytes};
    const uint32_t mask = get_common_arg_val<uint32_t>(2);

    for (uint32_t step = 0; step < steps; step++) {
        for (uint32_t side = here; side < sides; side++) {
            const auto finished = reinterpret_cast<volatile uint32_t*>(get_semaphore(side));
            if (exists(side)) noc_semaphore_wait_min(finished, step);
        }
        const uint32_t cells = cells_before(step);
        fetch_halo(cells);
        join_folds(cells);
        for (uint32_t tile = 0; tile < tiles; tile++) {
            const uint32_t start = row_bytes + tile * tile_bytes;
            for (uint32_t offset : offsets) give(cells + start + offset);
            give(mask + start);
        }
    }
}
