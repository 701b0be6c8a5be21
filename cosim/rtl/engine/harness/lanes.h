// Cells, sets of lanes, and turning between a tile's own words and its lane. LANES is a macro.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

using Cell = uint16_t __attribute__((vector_size(2 * LANES), may_alias));  // one for each lane
using Lanes = uint32_t;                                                    // a bit for each

constexpr int FEW = 2;
constexpr int CELLS_IN_A_CHUNK = 8;
using Chunk = uint16_t __attribute__((vector_size(2 * CELLS_IN_A_CHUNK), aligned(2), may_alias));

// As in compiler/cells.py. A port that the tile lacks has a width of 0.
struct Slot {
    uint32_t cell, width, is_flag;

    uint32_t cells() const { return (width + 15) / 16; }
};

inline uint16_t& lane_of(Cell& cell, int lane) { return reinterpret_cast<uint16_t*>(&cell)[lane]; }
inline uint16_t lane_of(const Cell& cell, int lane) {
    return lane_of(const_cast<Cell&>(cell), lane);
}

inline Lanes nonzero(Cell cell) {
    using Bits = bool __attribute__((ext_vector_type(LANES)));
    const Bits bits = __builtin_convertvector(cell, Bits);
    Lanes lanes = 0;
    std::memcpy(&lanes, &bits, sizeof bits);
    return LANES == 1 ? cell[0] != 0 : lanes;
}

inline bool any(Cell cell) { return __builtin_bit_cast(unsigned _BitInt(16 * LANES), cell) != 0; }

inline Cell flags(Lanes lanes) {
    Cell own, bits;
    for (int lane = 0; lane < LANES; lane++) {
        own[lane] = lanes >> lane / 16 * 16, bits[lane] = 1 << lane % 16;
    }
    return Cell((own & bits) == bits);
}

inline void each_lane(Lanes lanes, auto&& visit) {
    for (; lanes; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// One of at most 64 bits.
inline uint64_t number(const Cell* cells, Slot slot, int lane) {
    if (slot.width <= 16) {
        return slot.width ? lane_of(cells[slot.cell], lane) >> 15 * slot.is_flag : 0;
    }
    uint64_t value = 0;
    for (uint32_t at = slot.cells(); at--;) {
        value = value << 16 | lane_of(cells[slot.cell + at], lane);
    }
    return value;
}

inline void set_every_lane(Cell* cells, Slot slot, uint64_t value) {
    value = slot.is_flag ? -(value & 1) : slot.width < 64 ? value % (1ull << slot.width) : value;
    for (uint32_t at = 0; at < slot.cells(); at++, value >>= 16) {
        cells[slot.cell + at] = Cell{} + uint16_t(value);
    }
}

// So few are quicker one by one than all together.
inline bool are_few(Lanes lanes) { return LANES == 1 || std::popcount(lanes) <= FEW; }

#if LANES > 1
// Within each chunk's worth of lanes, as processors do it: `half` of a's lanes, each before b's.
template <int half, size_t... at>
Cell interleaved(Cell a, Cell b, std::index_sequence<at...>) {
    return __builtin_shufflevector(a, b, (at % 2 * LANES + at / 8 * 8 + 4 * half + at % 8 / 2)...);
}

// Turns each square of 8 x 8 over.
[[gnu::always_inline]] inline void transpose(Cell (&rows)[CELLS_IN_A_CHUNK]) {
    for (int round = 0; round < 3; round++) {
        Cell next[CELLS_IN_A_CHUNK];
        for (int at = 0; at < 4; at++) {
            next[2 * at] =
                interleaved<0>(rows[at], rows[at + 4], std::make_index_sequence<LANES>());
            next[2 * at + 1] =
                interleaved<1>(rows[at], rows[at + 4], std::make_index_sequence<LANES>());
        }
        for (int at = 0; at < CELLS_IN_A_CHUNK; at++) rows[at] = next[at];
    }
}

#endif

// These two move the chunks of those lanes, or of all if they are not few.

[[gnu::always_inline]] inline void chunks_to_cells(Cell* cells, Lanes lanes, auto&& chunk_of) {
    if (are_few(lanes)) {
        return each_lane(LANES == 1 ? 1 : lanes, [&](int lane) {
            const Chunk chunk = chunk_of(lane);
            for (int at = 0; at < CELLS_IN_A_CHUNK; at++) lane_of(cells[at], lane) = chunk[at];
        });
    }
#if LANES > 1
    Cell rows[CELLS_IN_A_CHUNK];
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        reinterpret_cast<Chunk*>(&rows[lane % 8])[lane / 8] = chunk_of(lane);
    }
    transpose(rows);
    for (int at = 0; at < CELLS_IN_A_CHUNK; at++) cells[at] = rows[at];
#endif
}

[[gnu::always_inline]] inline void cells_to_chunks(const Cell* cells, Lanes lanes, auto&& take) {
    if (are_few(lanes)) {
        return each_lane(LANES == 1 ? 1 : lanes, [&](int lane) {
            Chunk chunk;
            for (int at = 0; at < CELLS_IN_A_CHUNK; at++) chunk[at] = lane_of(cells[at], lane);
            take(lane, chunk);
        });
    }
#if LANES > 1
    Cell rows[CELLS_IN_A_CHUNK];
    for (int at = 0; at < CELLS_IN_A_CHUNK; at++) rows[at] = cells[at];
    transpose(rows);
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        take(lane, reinterpret_cast<Chunk*>(&rows[lane % 8])[lane / 8]);
    }
#endif
}

inline void prefetch_bytes(const void* data, size_t size) {
    for (size_t at = 0; at < size; at += 64) {
        __builtin_prefetch(static_cast<const char*>(data) + at);
    }
}

inline bool same(Chunk a, Chunk b) { return !__builtin_bit_cast(unsigned __int128, a ^ b); }

inline uint64_t hashed(uint64_t hash, const void* data, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        std::memcpy(&word, static_cast<const char*>(data) + at, size - at < 8 ? size - at : 8);
        hash = (hash ^ word) * 0x9E3779B97F4A7C15 + 1;
        hash ^= hash >> 29;
    }
    return hash;
}
