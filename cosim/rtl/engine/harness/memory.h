// The memories outside a tile's logic, in pages that tiles and saved runs share until one writes.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "failure.h"
#include "lanes.h"

// A counted reference, which at first is to a page of zeros.
class Page {
public:
    Page() = default;

    // The original must have been through `share`.
    Page(const Page& other) : bits(other.bits) {
        if (bits) users()++;
    }

    Page& operator=(Page other) {
        std::swap(bits, other.bits);
        return *this;
    }

    ~Page() {
        if (bits && !--users()) operator delete(&users());
    }

    bool operator==(const Page&) const = default;

    bool is_owned() const { return bits & OWNED; }
    void share() { bits &= ~OWNED; }

    // Null if it is all zeros.
    const uint8_t* data() const { return reinterpret_cast<uint8_t*>(bits & ~OWNED); }

    uint8_t* writable(size_t size) {
        if (!is_owned()) [[unlikely]]
            own(size);
        return const_cast<uint8_t*>(data());
    }

private:
    static constexpr uintptr_t OWNED = 1, HEAD = 8;

    std::atomic<uint32_t>& users() const {
        return *reinterpret_cast<std::atomic<uint32_t>*>((bits & ~OWNED) - HEAD);
    }

    [[gnu::noinline]] void own(size_t size) {
        if (!bits || users() > 1) {
            auto* head = new (operator new(HEAD + size)) std::atomic<uint32_t>(1);
            uint8_t* fresh = reinterpret_cast<uint8_t*>(head) + HEAD;
            bits ? std::memcpy(fresh, data(), size) : std::memset(fresh, 0, size);
            Page old;
            old.bits = std::exchange(bits, uintptr_t(fresh));
        }
        bits |= OWNED;
    }

    uintptr_t bits = 0;
};

// Where a group's last accesses went. Its next will mostly be in the same lines of the cache.
struct Trail {
    static constexpr uint32_t LENGTH = 4 * LANES;

    uint32_t count = 0;
    const void* places[LENGTH];

    void note(const void* place) {
        places[count % LENGTH] = place;
        count++;
    }

    void prefetch() const {
        for (uint32_t at = 0; at < std::min(count, LENGTH); at++) __builtin_prefetch(places[at]);
    }
};

// The pins of an `SramPort`. `read_data` is among a group's cells, and the rest are passing.
struct Bank {
    Slot enable, row, write, write_data, read_data;
};

// As in grid.py. The banks take its words in turn, and a page has 2 ** `page_shift` of them.
struct Memory {
    uint64_t words;
    uint32_t word_bytes, page_shift, first_page, bank_count;
    const Bank* banks;

    size_t page_bytes() const { return size_t(word_bytes) << page_shift; }
    size_t pages() const { return ((words - 1) >> page_shift) + 1; }

    // A group's table has each page of every lane together, since lanes mostly use the same ones.
    Page& page(Page* table, size_t number, int lane) const {
        return table[(first_page + number) * LANES + lane];
    }

    // The accesses of one cycle. With the size known, copying a word is a single instruction.
    void serve(Page* table, Cell* cells, const Cell* pins, Lanes lanes, Trail& trail) const {
        if (word_bytes == 4) return serve<4>(table, cells, pins, lanes, trail);
        if (word_bytes == 8) return serve<8>(table, cells, pins, lanes, trail);
        if (word_bytes == 32) return serve<32>(table, cells, pins, lanes, trail);
        serve<0>(table, cells, pins, lanes, trail);
    }

    void by_page(size_t address, size_t size, auto&& visit) const {
        for (size_t done = 0, part; done < size; done += part) {
            const size_t start = (address + done) % page_bytes();
            part = std::min(size - done, page_bytes() - start);
            visit((address + done) / page_bytes(), start, done, part);
        }
    }

private:
    // Wide words are turned over for all lanes at once. Those that do not read get rubbish.
    template <size_t SIZE>
    [[gnu::always_inline]] void serve_chunks(Lanes enabled, Lanes writing, Cell* read,
                                             const Cell* mask, const Cell* written,
                                             auto&& each_word) const {
        constexpr size_t CHUNKS = SIZE / sizeof(Chunk);
        static constexpr Chunk zeros[CHUNKS]{};
        if (const Lanes lanes = enabled & ~writing) {
            const void* words[LANES];
            std::fill_n(words, LANES, zeros);
            each_word(lanes, [&](int lane, Page& page, size_t start) {
                if (page.data()) words[lane] = page.data() + start;
            });
            for (size_t at = 0; at < CHUNKS; at++) {
                chunks_to_cells(read + at * CELLS_IN_A_CHUNK, lanes, [&](int lane) {
                    Chunk chunk;
                    std::memcpy(&chunk, static_cast<const uint8_t*>(words[lane]) + at * sizeof chunk,
                                sizeof chunk);
                    return chunk;
                });
            }
        }
        if (const Lanes lanes = enabled & writing) {
            using Bytes = uint8_t __attribute__((ext_vector_type(sizeof(Chunk))));
            using Bits = bool __attribute__((ext_vector_type(sizeof(Chunk))));
            Bytes words[LANES][CHUNKS];
            for (size_t at = 0; at < CHUNKS; at++) {
                cells_to_chunks(written + at * CELLS_IN_A_CHUNK, lanes, [&](int lane, Chunk chunk) {
                    words[lane][at] = __builtin_bit_cast(Bytes, chunk);
                });
            }
            each_word(lanes, [&](int lane, Page& page, size_t start) {
                uint8_t* place = page.writable(SIZE << page_shift) + start;
                for (size_t at = 0; at < CHUNKS; at++, place += sizeof(Bytes)) {
                    const Bits bits = __builtin_bit_cast(Bits, lane_of(mask[at], lane));
                    const Bytes chosen = -__builtin_convertvector(bits, Bytes);
                    Bytes bytes;
                    std::memcpy(&bytes, place, sizeof bytes);
                    bytes = (words[lane][at] & chosen) | (bytes & ~chosen);
                    std::memcpy(place, &bytes, sizeof bytes);
                }
            });
        }
    }

    template <size_t KNOWN>
    void serve(Page* table, Cell* cells, const Cell* pins, Lanes lanes, Trail& trail) const {
        const size_t size = KNOWN ? KNOWN : word_bytes, shift = page_shift;
        for (uint32_t index = 0; index < bank_count; index++) {
            const Lanes enabled = nonzero(pins[banks[index].enable.cell]) & lanes;
            if (!enabled) continue;
            const Bank bank = banks[index];
            const Cell *mask = pins + bank.write.cell, *written = pins + bank.write_data.cell;
            Cell writes{}, *read = cells + bank.read_data.cell;
            for (size_t at = 0; at < (size + 15) / 16; at++) writes |= mask[at];
            const auto each_word = [&](Lanes chosen, auto&& visit) __attribute__((always_inline)) {
                each_lane(chosen, [&](int lane) __attribute__((always_inline)) {
                    const uint64_t word = number(pins, bank.row, lane) * bank_count + index;
                    if (word >= words) return;
                    Page& found = page(table, word >> shift, lane);
                    const size_t start = (word & ((1ull << shift) - 1)) * size;
                    if (lane % 8 == 0) trail.note(&found);
                    trail.note(found.data() + start);
                    visit(lane, found, start);
                });
            };
            if constexpr (KNOWN > sizeof(Chunk)) {
                serve_chunks<KNOWN>(enabled, nonzero(writes), read, mask, written, each_word);
                continue;
            }
            each_word(enabled & ~nonzero(writes), [&](int lane, Page& page, size_t start) {
                for (size_t at = 0; at < size; at += 2) {
                    uint16_t half = 0;
                    if (page.data()) {
                        std::memcpy(&half, page.data() + start + at, at + 1 < size ? 2 : 1);
                    }
                    lane_of(read[at / 2], lane) = half;
                }
            });
            each_word(enabled & nonzero(writes), [&](int lane, Page& page, size_t start) {
                uint8_t* word = page.writable(size << shift) + start;
                if (KNOWN && lane_of(*mask, lane) == (1ull << KNOWN) - 1) {
                    for (size_t at = 0; at < size; at += 2) {
                        const uint16_t half = lane_of(written[at / 2], lane);
                        std::memcpy(word + at, &half, 2);
                    }
                    return;
                }
                for (size_t at = 0; at < size; at++) {
                    if (!(lane_of(mask[at / 16], lane) >> at % 16 & 1)) continue;
                    word[at] = lane_of(written[at / 2], lane) >> 8 * (at % 2);
                }
            });
        }
    }
};

// The pages that the host has lately given to many tiles, by their contents.
class SharedPages {
public:
    // An equal page that is there already, or else this one.
    Page like(Page page, size_t size) {
        entries.resize(ENTRIES);
        Entry& entry = entries[hashed(0, page.data(), size) % ENTRIES];
        if (entry.size != size || std::memcmp(entry.page.data(), page.data(), size)) {
            entry = {page, size};
        }
        return entry.page;
    }

private:
    static constexpr size_t ENTRIES = 1 << 14;

    struct Entry {
        Page page;
        size_t size = 0;
    };

    std::vector<Entry> entries;
};
