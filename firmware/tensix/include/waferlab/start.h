// What follows a kernel's last line: the code that calls it, and the C library that it may need.
#pragma once

extern "C" {

extern void (*const waferlab_constructors[])(), (*const waferlab_constructors_end[])();

[[noreturn]] __attribute__((nodebug)) void waferlab_run() {
    using namespace older_dialect;
    for (auto* each = waferlab_constructors; each < waferlab_constructors_end; ++each) (*each)();
    // It would lose its lines if it were inlined here.
    [[clang::noinline]] kernel_main();
    waferlab::instruction::stop();
    __builtin_unreachable();
}

__attribute__((naked, nodebug, section(".start"))) void _start() {
    asm("lui sp, %hi(waferlab_stack_top)\n"
        "addi sp, sp, %lo(waferlab_stack_top)\n"
        "tail waferlab_run");
}

// clang crashes if a function becomes `nodebug` after it has been called.
#define WAFERLAB_LIBRARY __attribute__((weak, no_builtin))

WAFERLAB_LIBRARY void* memcpy(void* to, const void* from, size_t bytes) {
    using waferlab::at;
    const uint32_t target = waferlab::address_of(to), source = waferlab::address_of(from);
    uint32_t done = 0;
    if ((target | source) % 4 == 0) {
        for (; done + 4 <= bytes; done += 4) at(target + done) = at(source + done);
    }
    for (; done < bytes; ++done) at<uint8_t>(target + done) = at<uint8_t>(source + done);
    return to;
}

WAFERLAB_LIBRARY void* memmove(void* to, const void* from, size_t bytes) {
    using waferlab::at;
    const uint32_t target = waferlab::address_of(to), source = waferlab::address_of(from);
    if (target - source >= bytes) return memcpy(to, from, bytes);
    while (bytes--) at<uint8_t>(target + bytes) = at<uint8_t>(source + bytes);
    return to;
}

WAFERLAB_LIBRARY void* memset(void* to, int value, size_t bytes) {
    using waferlab::at;
    const uint32_t target = waferlab::address_of(to);
    uint32_t done = 0;
    if (target % 4 == 0) {
        for (; done + 4 <= bytes; done += 4) at(target + done) = uint8_t(value) * 0x01010101u;
    }
    for (; done < bytes; ++done) at<uint8_t>(target + done) = value;
    return to;
}

WAFERLAB_LIBRARY int memcmp(const void* first, const void* second, size_t bytes) {
    auto *a = static_cast<const uint8_t*>(first), *b = static_cast<const uint8_t*>(second);
    for (; bytes--; ++a, ++b) {
        if (*a != *b) return *a - *b;
    }
    return 0;
}

WAFERLAB_LIBRARY int bcmp(const void* a, const void* b, size_t bytes) {
    return memcmp(a, b, bytes);
}

WAFERLAB_LIBRARY size_t strlen(const char* text) {
    size_t length = 0;
    while (text[length]) ++length;
    return length;
}

}  // extern "C"
