// A kernel's arguments, and where it runs.
#pragma once

#include "waferlab/instructions.h"

extern "C" const uint8_t my_x[2], my_y[2];
extern "C" const uint32_t waferlab_column, waferlab_row, waferlab_first_column, waferlab_first_row;
extern "C" const uint32_t waferlab_argument_count, waferlab_common_count;

WAFERLAB_API uint8_t get_absolute_logical_x() { return waferlab_column; }
WAFERLAB_API uint8_t get_absolute_logical_y() { return waferlab_row; }
WAFERLAB_API uint8_t get_relative_logical_x() { return waferlab_column - waferlab_first_column; }
WAFERLAB_API uint8_t get_relative_logical_y() { return waferlab_row - waferlab_first_row; }

WAFERLAB_API uintptr_t get_arg_addr(int index) { return waferlab::argument_base + 4 * index; }
WAFERLAB_API uintptr_t get_common_arg_addr(int index) {
    return waferlab::common_argument_base + 4 * index;
}

namespace waferlab {

template <typename T>
WAFERLAB_API T argument(uint32_t base, uint32_t index, uint32_t count) {
    static_assert(sizeof(T) <= 4, "a runtime argument has 32 bits");
    require(index < count, Fault::NoSuchArgument, index);
    return *reinterpret_cast<T*>(base + 4 * index);
}

// It is no constant, so the compiler names it when a name is missing.
uint32_t the_host_gave_no_compile_time_argument_of_this_name();

}  // namespace waferlab

template <typename T>
WAFERLAB_API T get_arg_val(int index) {
    return waferlab::argument<T>(waferlab::argument_base, index, waferlab_argument_count);
}
template <typename T>
WAFERLAB_API T get_common_arg_val(int index) {
    return waferlab::argument<T>(waferlab::common_argument_base, index, waferlab_common_count);
}

inline constexpr auto kernel_compile_time_args = waferlab::compile_args;

template <uint32_t index>
WAFERLAB_API constexpr uint32_t get_ct_arg() {
    constexpr uint32_t given = waferlab::compile_args.size();
    static_assert(index < given, "the host gave too few compile-time arguments");
    return index < given ? waferlab::compile_args[index] : 0;
}
#define get_compile_time_arg_val(...) get_ct_arg<(__VA_ARGS__)>()

WAFERLAB_API constexpr uint32_t get_named_compile_time_arg_val(std::string_view name) {
    for (const waferlab::Named& each : waferlab::named_args) {
        if (each.name == name) return each.value;
    }
    return waferlab::the_host_gave_no_compile_time_argument_of_this_name();
}
