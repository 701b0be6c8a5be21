// What comes before the constants that firmware/tensix/sources.py generates.
#pragma once

// A function without debug information lends its instructions the line of its caller. So every
// function of the API has this, and a report shows the user's line.
#define WAFERLAB_API inline __attribute__((always_inline, nodebug))
#define WAFERLAB_LAMBDA __attribute__((always_inline, nodebug))

namespace waferlab {

// A field of a command, or of an instruction's operand. A call puts a value in its place.
struct Field {
    uint32_t shift, width;

    template <typename T>
    WAFERLAB_API constexpr uint64_t operator()(T value) const {
        return uint64_t{static_cast<uint32_t>(value)} << shift;
    }
    WAFERLAB_API constexpr uint32_t of(uint64_t word) const {
        return word >> shift & ((uint64_t{1} << width) - 1);
    }
};

struct Named {
    std::string_view name;
    uint32_t value;
};

}  // namespace waferlab
