#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

// The template's arguments are the numbers of two DataFormats.
template <uint32_t source, uint32_t target, auto...>
WAFERLAB_API void typecast_tile(uint32_t idst) {
    constexpr auto from = DataFormat(source), to = DataFormat(target);
    static_assert(is_supported<from> && is_supported<to>,
                  "typecast_tile: waferlab does not have this format");
    const auto formula = [](Element<from> x) {
        const auto result = convert<Element<to>>(x);
        if constexpr (to == DataFormat::Float16_b && config::fp32_dst) return to_bfloat16(result);
        else return result;
    };
    in_place(formula, idst);
}
WAFERLAB_EMPTY(typecast_tile_init)

}  // namespace waferlab::vector::api
