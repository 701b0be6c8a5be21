// Printing whole pages and whole tiles.
#pragma once

#include "api/debug/dprint.h"

namespace waferlab::printing {

// Each page is a line. `Stored` is the type of an element in L1, and `Shown` that to print.
template <typename Stored, typename Shown = Stored>
WAFERLAB_API void put_pages(uint32_t address, uint32_t elements, uint32_t pages, uint32_t first) {
    for (uint32_t page = first; page < first + pages; ++page) {
        DPRINT("{}:", page);
        for (uint32_t index = page * elements; index < (page + 1) * elements; ++index) {
            DPRINT(" {}", Shown(at<Stored>(address + index * sizeof(Stored))));
        }
        DPRINT("\n");
    }
}

}  // namespace waferlab::printing

namespace tt::data_movement::common {

#define WAFERLAB_PAGE_PRINTER(name, ...)                                             \
    WAFERLAB_API void name(                                                          \
        uint32_t address, uint32_t elements, uint32_t pages, uint32_t first = 0) {   \
        waferlab::printing::put_pages<__VA_ARGS__>(address, elements, pages, first); \
    }
WAFERLAB_PAGE_PRINTER(print_bf16_pages, uint16_t, bf16_t)
WAFERLAB_PAGE_PRINTER(print_f32_pages, float)
WAFERLAB_PAGE_PRINTER(print_u8_pages, uint8_t)
WAFERLAB_PAGE_PRINTER(print_u16_pages, uint16_t)
WAFERLAB_PAGE_PRINTER(print_u32_pages, uint32_t)
#undef WAFERLAB_PAGE_PRINTER

}  // namespace tt::data_movement::common

namespace tt::compute::common {

WAFERLAB_API void print_tile_rows(
    uint32_t id, uint32_t tile, bool untilized = false, uint8_t first_row = 0, uint8_t end_row = 32,
    uint8_t first_column = 0, uint8_t end_column = 32) {
    for (uint8_t row = first_row; row < end_row; ++row) {
        const SliceRange range{row, uint8_t(row + 1), 1, first_column, end_column, 1};
        DPRINT("{}: {}\n", row, TileSlice(id, tile, range, false, untilized));
    }
}

WAFERLAB_API void print_full_tile(uint32_t id, uint32_t tile = 0, bool untilized = false) {
    print_tile_rows(id, tile, untilized);
}

}  // namespace tt::compute::common
