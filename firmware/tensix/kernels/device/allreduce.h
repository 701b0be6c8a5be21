// The vectors of each worker. A number names a circular buffer, and the semaphore that counts the
// tiles which have arrived in it.
#pragma once

#include <cstdint>

constexpr uint32_t own = 0, from_west = 1, from_north = 2, total = 3, cb_sum = 16;

constexpr uint32_t bytes = 4 * get_compile_time_arg_val(0), tile_bytes = 4096;
constexpr uint32_t tiles = (bytes + tile_bytes - 1) / tile_bytes;
