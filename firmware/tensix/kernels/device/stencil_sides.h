// Where a worker's neighbours are.
#pragma once

#include "api/dataflow/dataflow_api.h"

#include "stencil.h"

inline bool exists(uint32_t side) { return get_arg_val<uint32_t>(2 * side); }

inline uint64_t at(uint32_t side, uint32_t address) {
    return get_noc_addr(
        get_arg_val<uint32_t>(2 * side), get_arg_val<uint32_t>(2 * side + 1), address);
}

// The array that holds the cells before that step.
inline uint32_t cells_before(uint32_t step) { return get_common_arg_val<uint32_t>(step % 2); }
