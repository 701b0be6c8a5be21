// Helpers round the cores' own instructions, which are the functions of `waferlab::instruction`.
#pragma once

namespace waferlab {

inline constexpr bool is_data_core = core == Core::Reader || core == Core::Writer;

[[noreturn]] WAFERLAB_API void fault(Fault cause, uint32_t detail = 0) {
    instruction::fault(static_cast<uint32_t>(cause), detail);
    __builtin_unreachable();
}

WAFERLAB_API void require(bool holds, Fault cause, uint32_t detail = 0) {
    if (!holds) [[unlikely]] fault(cause, detail);
}

WAFERLAB_API void issue(uint64_t command) { instruction::issue(command, command >> 32); }

template <typename T = uint32_t>
WAFERLAB_API volatile T& at(uint32_t address) {
    return *reinterpret_cast<volatile T*>(address);
}

WAFERLAB_API uint32_t address_of(const volatile void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
}

}  // namespace waferlab
