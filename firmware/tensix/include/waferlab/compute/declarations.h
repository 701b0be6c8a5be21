// Two ways to declare a function of the compute API that has no body to speak of.
#pragma once

// A command finds its formats from the buffer's number, so most inits have nothing to set up.
#define WAFERLAB_EMPTY(name) \
    template <auto...>       \
    WAFERLAB_API void name(const auto&...) {}

// Only a call is an error, because kernels include many headers that they do not use.
#define WAFERLAB_REFUSED(name, reason) \
    template <auto...>                 \
    __attribute__((unavailable(reason))) void name(const auto&...);

#define WAFERLAB_LACKING(name) WAFERLAB_REFUSED(name, "waferlab does not have this function")
