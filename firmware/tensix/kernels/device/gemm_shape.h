// How the product is cut up, in tiles. In each pass, each worker makes one block of C, in steps.
#pragma once

#include <cstdint>

constexpr uint32_t passes_down = get_compile_time_arg_val(0);
constexpr uint32_t workers_down = get_compile_time_arg_val(1);
constexpr uint32_t block_rows = get_compile_time_arg_val(2);
constexpr uint32_t passes_across = get_compile_time_arg_val(3);
constexpr uint32_t workers_across = get_compile_time_arg_val(4);
constexpr uint32_t block_columns = get_compile_time_arg_val(5);
constexpr uint32_t steps = get_compile_time_arg_val(6);
constexpr uint32_t step_depth = get_compile_time_arg_val(7);
constexpr uint32_t shape_args = 8;

constexpr uint32_t all_depth = steps * step_depth;
constexpr uint32_t all_columns = passes_across * workers_across * block_columns;

constexpr uint32_t cb_a = 0, cb_b = 1, cb_c = 16;
