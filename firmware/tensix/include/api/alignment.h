// Rounding addresses and sizes up.
#pragma once

WAFERLAB_API constexpr bool is_power_of_2(uint32_t n) { return n && !(n & (n - 1)); }
WAFERLAB_API constexpr uint32_t align_power_of_2(uint32_t value, uint32_t alignment) {
    return (value + alignment - 1) & -alignment;
}
WAFERLAB_API constexpr uint32_t align(uint32_t value, uint32_t alignment) {
    return is_power_of_2(alignment) ? align_power_of_2(value, alignment)
                                    : (value + alignment - 1) / alignment * alignment;
}
