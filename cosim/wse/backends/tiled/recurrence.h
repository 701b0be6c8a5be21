// Finds that a grid has come back to a state that it was in, and so will go round for ever.
//
// A search first notes which tiles take steps, and then takes their fingerprints. It succeeds when
// all of those match at once, twice, with no other tile having stepped and no wavelet having crossed
// an edge. The second time covers the host's senders, whose state follows a cycle behind the tiles'.
#pragma once

#include <string_view>

#include "grid.h"

class Recurrence {
public:
    // A tile's state is all its bytes but the clock, the trace, and the `ignored` entries of STATE.
    void ignore(const uint32_t* ignored, size_t count) {
        mask.assign(WORDS, ~0ull);
        const auto clear = [&](size_t at, size_t size) { std::memset((char*)mask.data() + at, 0, size); };
        clear(offsetof(Cell, cycle), sizeof Cell::cycle);
#if TRACED
        clear(offsetof(Cell, trace_port), sizeof Cell::trace_port);
#endif
        while (count--) clear(STATE[ignored[count]].first, STATE[ignored[count]].second);
    }

    // Looks for a period of at most `cycles`, in three times as many.
    void seek(uint64_t cycles) {
        give_up();
        period = cycles;
        left = 3 * cycles;
    }

    void give_up() {
        left = matches = 0;
        stepped.clear();
        fingerprints.clear();
    }

    bool found() const { return matches == 2; }

    void after_step(Grid& grid, bool traffic) {
        if (!left) return;
        const bool comparing = left-- <= 2 * period;
        for (uint32_t place : grid.active) {
            if (place >= stepped.size()) stepped.resize(place + 1);
            traffic |= comparing && !stepped[place];
            stepped[place] = true;
        }
        if (traffic) return give_up();
        if (comparing) {
            matches += all_match(grid);
            if (found()) left = 0;
        } else if (left == 2 * period) {
            for (uint32_t place = 0; place < stepped.size(); place++) {
                if (!stepped[place]) continue;
                const Tile& tile = grid.tile(place);
                fingerprints.push_back({place, of_registers(tile), of_rest(tile)});
            }
        }
    }

private:
    static constexpr size_t WORDS = sizeof(Cell) / 8, SCALAR_WORDS = SCALAR_BYTES / 8;

    struct Fingerprint {
        uint32_t place;
        uint64_t registers, rest;
    };

    // The tile that differs goes first, since it most likely will again.
    bool all_match(Grid& grid) {
        for (Fingerprint& fingerprint : fingerprints) {
            const Tile& tile = grid.tile(fingerprint.place);
            if (of_registers(tile) != fingerprint.registers || of_rest(tile) != fingerprint.rest) {
                std::swap(fingerprint, fingerprints[0]);
                return false;
            }
        }
        return true;
    }

    static uint64_t mixed(uint64_t hash, const void* data, size_t size) {
        return std::hash<std::string_view>()({(const char*)data, size}) + hash * 0x9E3779B97F4A7C15;
    }

    uint64_t of_words(const Tile& tile, size_t first, size_t end) const {
        uint64_t words[WORDS];
        std::memcpy(words, tile.bytes + 8 * first, 8 * (end - first));
        for (size_t at = first; at < end; at++) words[at - first] &= mask[at];
        return mixed(0, words, 8 * (end - first));
    }

    // A tile that reads its clock or its event counts never matches.
    uint64_t of_registers(const Tile& tile) const {
        return of_words(tile, 0, SCALAR_WORDS) + tile.monitor.counter_reads;
    }

    uint64_t of_rest(const Tile& tile) const {
        uint64_t hash = of_words(tile, SCALAR_WORDS, WORDS);
        for (size_t at = 0; at < SRAM_BYTES; at += PAGE_BYTES) {
            hash = mixed(hash, tile.memory.at(at), PAGE_BYTES);
        }
        return hash;
    }

    std::vector<uint64_t> mask;
    std::vector<bool> stepped;  // by place
    std::vector<Fingerprint> fingerprints;
    uint64_t period = 0, left = 0, matches = 0;
};
