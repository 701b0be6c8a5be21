// How a call fails. The harness is built without a C++ run time, and so without exceptions.
#pragma once

#include <pthread.h>
#include <setjmp.h>

#include <__verbose_abort>
#include <cstdint>
#include <cstdlib>
#include <new>

// As in library.py. A machine's own errors follow these.
enum Error : uint32_t { NO_ERROR, NO_MEMORY, CHANGED_IN_SLEEP, FIRST_OWN_ERROR };

struct Failure {
    uint32_t error, seat, cell;
};

struct Attempt {
    jmp_buf place;
    volatile Failure failure;
};

inline pthread_key_t attempts() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static pthread_key_t key;
    pthread_once(&once, [] { pthread_key_create(&key, nullptr); });
    return key;
}

// Ends the thread's innermost `attempt`. No destructor runs, so what was being built is lost.
[[noreturn]] inline void fail(Failure failure) {
    Attempt* current = static_cast<Attempt*>(pthread_getspecific(attempts()));
    if (!current) abort();
    current->failure.error = failure.error;
    current->failure.seat = failure.seat;
    current->failure.cell = failure.cell;
    _longjmp(current->place, 1);
}

[[gnu::noinline]] Failure attempt(auto&& action) {
    Attempt own{};
    void* const outer = pthread_getspecific(attempts());
    pthread_setspecific(attempts(), &own);
    if (!_setjmp(own.place)) action();
    pthread_setspecific(attempts(), outer);
    return {own.failure.error, own.failure.seat, own.failure.cell};
}

template <class T>
T* checked(T* memory) {
    if (!memory) fail({NO_MEMORY});
    return memory;
}

// All that the standard containers need of their library.
void* operator new(size_t size) { return checked(malloc(size)); }
void* operator new(size_t size, std::align_val_t alignment) {
    const size_t unit = size_t(alignment);
    return checked(aligned_alloc(unit, (size + unit - 1) / unit * unit));
}
void operator delete(void* memory) noexcept { free(memory); }
void operator delete(void* memory, size_t) noexcept { free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { free(memory); }

[[noreturn]] void std::__libcpp_verbose_abort(const char*, ...) noexcept { fail({NO_MEMORY}); }

#define EXPORT extern "C" __attribute__((visibility("default")))
