// Division by a constant, which the compiler turns into a multiplication by itself.
#pragma once

template <uint32_t divisor>
WAFERLAB_API uint32_t udivsi3_const_divisor(uint32_t number) {
    return number / divisor;
}

template <uint32_t divisor>
WAFERLAB_API uint32_t umodsi3_const_divisor(uint32_t number) {
    return number % divisor;
}

WAFERLAB_API uint32_t mulsi3(uint32_t a, uint32_t b) { return a * b; }
