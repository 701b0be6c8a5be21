// Printing, in both dialects: `DPRINT("{}\n", x)`, and the older `DPRINT << x << ENDL()`.
#pragma once

#include "waferlab/print_log.h"

// The macro is used only if a bracket follows the name.
inline constexpr waferlab::printing::Stream DPRINT;
#define DPRINT(first, ...) ((void)(::waferlab::printing::Formatted{}, (first)__VA_OPT__(, ) __VA_ARGS__))
#define DEVICE_PRINT(...) DPRINT(__VA_ARGS__)

// These print on one core alone.
#ifdef TRISC_UNPACK
#define DPRINT_UNPACK(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_UNPACK(...)
#endif
#ifdef TRISC_MATH
#define DPRINT_MATH(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_MATH(...)
#endif
#ifdef TRISC_PACK
#define DPRINT_PACK(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_PACK(...)
#endif
#ifdef COMPILE_FOR_BRISC
#define DPRINT_DATA0(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_DATA0(...)
#endif
#ifdef COMPILE_FOR_NCRISC
#define DPRINT_DATA1(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_DATA1(...)
#endif
#define DEVICE_PRINT_UNPACK DPRINT_UNPACK
#define DEVICE_PRINT_MATH DPRINT_MATH
#define DEVICE_PRINT_PACK DPRINT_PACK
#define DEVICE_PRINT_DATA0 DPRINT_DATA0
#define DEVICE_PRINT_DATA1 DPRINT_DATA1

struct bf16_t {
    uint16_t bits;
    WAFERLAB_API explicit bf16_t(uint16_t bits) : bits(bits) {}
    WAFERLAB_API void print() const { waferlab::printing::log(waferlab::Record::Float, bits << 16); }
};

// The stream dialect's values and manipulators.
WAFERLAB_API bf16_t BF16(uint16_t bits) { return bf16_t(bits); }
WAFERLAB_API float F32(float value) { return value; }
WAFERLAB_API uint32_t U32(uint32_t value) { return value; }
WAFERLAB_API char ENDL() { return '\n'; }
using DEC = waferlab::printing::Setting<waferlab::Record::Base, 10>;
using HEX = waferlab::printing::Setting<waferlab::Record::Base, 16>;
using OCT = waferlab::printing::Setting<waferlab::Record::Base, 8>;
using FIXED = waferlab::printing::Setting<waferlab::Record::Fixed, 1>;
using DEFAULTFLOAT = waferlab::printing::Setting<waferlab::Record::Fixed, 0>;
using SETW = waferlab::printing::Setting<waferlab::Record::Width>;
using SETPRECISION = waferlab::printing::Setting<waferlab::Record::Precision>;

#include "api/debug/dprint_tile.h"
