// Runs a formula on the vector unit. A formula is a lambda of the types in values.h. It is compiled
// only on the math core, and only if the kernel uses it.
#pragma once

#include "waferlab/compute/tiles.h"
#include "waferlab/vector/values.h"

namespace waferlab::vector {

inline constexpr uint32_t all_faces = 0b1111;

template <typename T>
inline constexpr bool is_scalar = false;
template <typename T>
inline constexpr bool is_scalar<Scalar<T>> = true;

template <typename T>
inline constexpr bool is_word_tile = std::is_same_v<T, Int> || std::is_same_v<T, Uint>;
template <typename T>
inline constexpr bool is_short_tile = std::is_same_v<T, Float> || std::is_same_v<T, Uint16>;

// A 16-bit integer lies in the upper half of its element, which is where a narrow tile is.
template <typename T>
constexpr T read(Program& program, uint32_t number) {
    const Value argument = program.argument(number);
    if constexpr (is_scalar<T>) return T(argument);
    else if constexpr (std::is_same_v<T, Uint16>) return T(program.load(argument)) >> 16;
    else return T(program.load(argument));
}

template <typename T>
constexpr Code write(Program& program, T result, uint32_t number) {
    if constexpr (std::is_same_v<T, Uint16>) result = result << 16;
    const Function store = std::is_same_v<T, Float> ? Function::Store : Function::StoreRaw;
    return program.finish(store, result, program.argument(number));
}

template <typename Formula, typename = decltype(&Formula::operator())>
struct Signature;

template <typename Formula, typename Result, typename... Parameters>
struct Signature<Formula, Result (Formula::*)(Parameters...) const> {
    static constexpr uint32_t parameters = sizeof...(Parameters);
    static constexpr uint32_t tiles = (0 + ... + !is_scalar<Parameters>);
    static constexpr bool wide =
        config::fp32_dst || (is_word_tile<Result> || ... || is_word_tile<Parameters>);

    static_assert(config::fp32_dst || !wide ||
                      !(is_short_tile<Result> || ... || is_short_tile<Parameters>),
                  "to mix 32-bit integers with other formats in Dst, set fp32_dest_acc_en");

    // The program's arguments are the formula's, and then the tile for its result.
    template <size_t... numbers>
    static consteval Code compile(bool precise, std::index_sequence<numbers...>) {
        Program program(precise);
        return write(program, Formula{}(read<Parameters>(program, numbers)...), parameters);
    }
};

template <typename Formula, bool precise>
inline constexpr Code code_of = Signature<Formula>::compile(
    precise, std::make_index_sequence<Signature<Formula>::parameters>());

template <const Code& code, uint32_t command, size_t... steps>
WAFERLAB_API void define(const uint32_t* arguments, std::index_sequence<steps...>) {
    (instruction::issue(command | code.definitions[steps].fields,
                        code.definitions[steps].is_argument
                            ? arguments[code.definitions[steps].value]
                            : code.definitions[steps].value),
     ...);
}

// Writes the formula's value to some faces of `tile`. An argument is a tile, or a scalar's bits.
template <bool approximate = false, typename Formula>
WAFERLAB_API void run(uint32_t tile, uint32_t faces, Formula, auto... given) {
    static_assert(sizeof...(given) == Signature<Formula>::parameters, "wrong number of arguments");
    if constexpr (core == Core::Math) {
        constexpr bool wide = Signature<Formula>::wide;
        static constexpr const Code& code = code_of<Formula, wide && !approximate>;
        const uint32_t arguments[] = {static_cast<uint32_t>(given)..., tile};
        define<code, compute::command(Op::Define, wide)>(arguments,
                                                         std::make_index_sequence<code.size>());
        instruction::issue(compute::command(Op::Run, wide) | run_field::faces(faces), 0);
    }
}

template <bool approximate = false>
WAFERLAB_API void in_place(auto formula, uint32_t tile, auto... others) {
    run<approximate>(tile, all_faces, formula, tile, others...);
}

}  // namespace waferlab::vector
