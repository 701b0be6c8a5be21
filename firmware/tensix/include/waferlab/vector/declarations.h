// Declares functions of the API by their formulas. Each also gets an init, which does nothing.
#pragma once

#include "api/compute/common_globals.h"
#include "waferlab/vector/activations.h"
#include "waferlab/vector/integers.h"
#include "waferlab/vector/run.h"
#include "waferlab/vector/trigonometry.h"

namespace waferlab::vector {

// The API's order: the tiles, the tile for the result unless that is the first, and the scalars.
template <typename Formula, size_t... numbers>
WAFERLAB_API void call(Formula formula, std::index_sequence<numbers...>, auto... given) {
    constexpr uint32_t tiles = Signature<Formula>::tiles;
    constexpr bool has_result = sizeof...(given) > sizeof...(numbers);
    static_assert(sizeof...(given) == sizeof...(numbers) + (has_result && tiles != 1),
                  "wrong number of arguments");
    const uint32_t words[] = {static_cast<uint32_t>(given)...};
    run(words[has_result ? tiles : 0], all_faces, formula,
        words[numbers + (has_result && numbers >= tiles)]...);
}

template <typename Formula>
WAFERLAB_API void call(Formula formula, auto... given) {
    call(formula, std::make_index_sequence<Signature<Formula>::parameters>(), given...);
}

// The faces that a VectorMode names. Older kernels give its number.
struct Faces {
    uint32_t mask;

    WAFERLAB_API constexpr Faces(VectorMode mode)
        : mask(mode == VectorMode::RC  ? all_faces
               : mode == VectorMode::R ? 0b0011
               : mode == VectorMode::C ? 0b0101
                                       : 0b0001) {}
    WAFERLAB_API constexpr Faces(int mode) : Faces(VectorMode(mode)) {}
};

template <DataFormat format>
inline constexpr bool is_supported =
    format == DataFormat::Float32 || format == DataFormat::Float16_b ||
    format == DataFormat::Bfp8_b || !std::is_same_v<Element<format>, Float>;

namespace api {}

}  // namespace waferlab::vector

namespace ckernel {
using namespace waferlab::vector::api;
}

// Any template arguments choose among silicon's approximations, and so are ignored.
#define WAFERLAB_VECTOR(name, parameters, ...)                 \
    template <auto...>                                         \
    WAFERLAB_API void name(auto... given) {                    \
        call([] parameters { return __VA_ARGS__; }, given...); \
    }                                                          \
    WAFERLAB_EMPTY(name##_init)

// For a function whose first template argument is a format. Its formula calls that type T.
#define WAFERLAB_VECTOR_OF(name, usual, parameters, ...)                                   \
    template <DataFormat format = DataFormat::usual, auto...>                              \
    WAFERLAB_API void name(auto... given) {                                                \
        static_assert(is_supported<format>, #name ": waferlab does not have this format"); \
        using T = Element<format>;                                                         \
        call([] parameters { return __VA_ARGS__; }, given...);                             \
    }                                                                                      \
    WAFERLAB_EMPTY(name##_init)

#define WAFERLAB_VECTOR_LACKING(name) WAFERLAB_LACKING(name) WAFERLAB_LACKING(name##_init)

#define WAFERLAB_ON_PACK_CORE(name) \
    WAFERLAB_REFUSED(name, "only the math core can use waferlab's vector unit")
