// Printing, in both dialects: `DPRINT("{}\n", x)`, and the older `DPRINT << x << ENDL()`.
#pragma once

#include "waferlab/print_log.h"

// The macro is used only if a bracket follows the name.
inline constexpr waferlab::printing::Stream DPRINT;
#define DPRINT(first, ...) \
    ((void)(::waferlab::printing::Formatted{}, (first)__VA_OPT__(, ) __VA_ARGS__))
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
    WAFERLAB_API void print() const {
        waferlab::printing::log(waferlab::Record::Float, bits << 16);
    }
};

// The stream dialect's values and manipulators. A kernel's own variables may hide a struct's name.
#define WAFERLAB_PRINTABLE(name, ...) \
    struct name : __VA_ARGS__ {       \
        using Base = __VA_ARGS__;     \
        using Base::Base;             \
    }
WAFERLAB_PRINTABLE(BF16, bf16_t);
WAFERLAB_PRINTABLE(F32, waferlab::printing::Converted<float>);
WAFERLAB_PRINTABLE(U32, waferlab::printing::Converted<uint32_t>);
WAFERLAB_PRINTABLE(ENDL, waferlab::printing::Setting<waferlab::Record::Character, '\n'>);
WAFERLAB_PRINTABLE(DEC, waferlab::printing::Setting<waferlab::Record::Base, 10>);
WAFERLAB_PRINTABLE(HEX, waferlab::printing::Setting<waferlab::Record::Base, 16>);
WAFERLAB_PRINTABLE(OCT, waferlab::printing::Setting<waferlab::Record::Base, 8>);
WAFERLAB_PRINTABLE(FIXED, waferlab::printing::Setting<waferlab::Record::Fixed, 1>);
WAFERLAB_PRINTABLE(DEFAULTFLOAT, waferlab::printing::Setting<waferlab::Record::Fixed, 0>);
WAFERLAB_PRINTABLE(SETW, waferlab::printing::Setting<waferlab::Record::Width>);
WAFERLAB_PRINTABLE(SETPRECISION, waferlab::printing::Setting<waferlab::Record::Precision>);
#undef WAFERLAB_PRINTABLE

#include "api/debug/dprint_tile.h"
