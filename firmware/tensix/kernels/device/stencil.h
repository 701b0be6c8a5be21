// A worker's block of the grid, with its halo. Distances are in bytes. See stencil.py.
#pragma once

#include <cstdint>

constexpr uint32_t steps = get_compile_time_arg_val(0);
constexpr uint32_t rows = get_compile_time_arg_val(1);
constexpr uint32_t columns = get_compile_time_arg_val(2);
constexpr uint32_t words = get_compile_time_arg_val(3);

constexpr uint32_t word_bytes = 16, tile_bytes = 4096;
constexpr uint32_t column_bytes = (words + 2) * word_bytes;
constexpr uint32_t row_bytes = (columns + 2) * column_bytes;
constexpr uint32_t tiles = (rows * row_bytes + tile_bytes - 1) / tile_bytes;

constexpr uint32_t cb_terms = 0, cb_result = 16;
constexpr uint32_t points = 7;

// Each side has a semaphore, which counts the steps that the worker there has finished.
enum Side : uint32_t { here, north, south, west, east, sides };
