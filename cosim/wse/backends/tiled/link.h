// The signals that one side of a router shows, and where they lie in its face.
#pragma once

#include <array>

#include "lanes.h"

struct Link {
    uint64_t valid = 0, wavelet = 0, pending = 0, room1 = 0, room2 = 0;
};

// As in mesh.py.
struct LinkFormat {
    struct Field {
        uint32_t bit, width;
    };

    static constexpr size_t MOST_CHUNKS = 2;
    struct Bits {
        Chunk
            chunks[MOST_CHUNKS + 1]{};  // with one to spare, so that a word can be read at any byte
    };

    Field valid, wavelet, pending, room1, room2;
    uint32_t chunks;

    bool is_valid(const Chunk* face) const {
        return reinterpret_cast<const uint8_t*>(face)[valid.bit / 8] >> valid.bit % 8 & 1;
    }

    Link read(const Chunk* face) const {
        Bits bits;
        std::memcpy(bits.chunks, face, chunks * sizeof(Chunk));
        const auto field = [&](Field which) {
            return word(bits, which) >> which.bit % 8 & ((1ull << which.width) - 1);
        };
        return {field(valid), field(wavelet), field(pending), field(room1), field(room2)};
    }

    Bits write(const Link& link) const {
        Bits bits;
        const auto put = [&](Field which, uint64_t value) {
            word(bits, which) |= (value & ((1ull << which.width) - 1)) << which.bit % 8;
        };
        put(valid, link.valid), put(wavelet, link.wavelet), put(pending, link.pending);
        put(room1, link.room1), put(room2, link.room2);
        return bits;
    }

private:
    using Word = uint64_t __attribute__((aligned(1), may_alias));

    static Word& word(Bits& bits, Field field) {
        return *reinterpret_cast<Word*>(reinterpret_cast<uint8_t*>(bits.chunks) + field.bit / 8);
    }
};
