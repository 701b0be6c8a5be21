// Ways to declare a function of the compute API that has no body to speak of.
#pragma once

namespace waferlab {
using Line = uint32_t;  // the caller's, which some inits take for a checker that only silicon has
}

// A command finds its formats from the buffer's number, so most inits have nothing to set up.
#define WAFERLAB_EMPTY(name) \
    template <auto...>       \
    WAFERLAB_API void name(const auto&...) {}

// Only a call that survives optimisation is an error, since kernels name much that they never use.
#define WAFERLAB_REFUSED(name, reason) \
    template <auto...>                 \
    __attribute__((error(#name " is refused: " reason))) void name(const auto&...);

#define WAFERLAB_LACKING(name) WAFERLAB_REFUSED(name, "waferlab does not have it")
