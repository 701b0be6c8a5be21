// Notes the writes to watched bytes. It only looks at the ports of monitor.py.
#pragma once

#include "grid.h"

struct WatchpointHit {
    uint32_t seat;
    uint16_t pc, address;
};

// As in mesh.py. All are passing.
struct WritePins {
    Slot valid, pc, address, length;
};

class Watchpoints {
public:
    // `bits` has one for each byte from address 0.
    void set(const Grid& grid, std::span<const uint32_t> seats, std::span<const uint8_t> bits) {
        sets.emplace_back(bits.begin(), bits.end()).resize(bits.size() + sizeof(uint64_t));
        chosen.resize(grid.plan.groups.size * LANES, NOBODY);
        hits.resize(grid.plan.groups.size);
        for (uint32_t seat : seats) chosen[seat] = sets.size() - 1;
    }

    // Threads may look at different groups at once.
    void look(const Visit& own, Lanes lanes, const WritePins& pins) {
        if (chosen.empty()) return;
        each_lane(lanes & nonzero(own.pins[pins.valid.cell]), [&](int lane) {
            const uint32_t seat = own.number * LANES + lane;
            if (chosen[seat] == NOBODY) return;
            const std::vector<uint8_t>& set = sets[chosen[seat]];
            const size_t address = number(own.pins, pins.address, lane);
            uint64_t bits;
            if (address / 8 + sizeof bits > set.size()) return;
            std::memcpy(&bits, &set[address / 8], sizeof bits);
            bits = bits >> address % 8 & ((1ull << number(own.pins, pins.length, lane)) - 1);
            if (!bits) return;
            const uint16_t pc = number(own.pins, pins.pc, lane);
            note(hits[own.number], {seat, pc, uint16_t(address + std::countr_zero(bits))});
        });
    }

    std::vector<std::vector<WatchpointHit>>
        hits;  // by group: the first by each instruction at each address
    size_t hit_count = 0;

private:
    static constexpr int MOST_HITS = 64;  // of one tile

    void note(std::vector<WatchpointHit>& known, WatchpointHit hit) {
        int own = 0;
        for (WatchpointHit each : known) {
            if (each.seat != hit.seat) continue;
            if (++own == MOST_HITS || (each.pc == hit.pc && each.address == hit.address)) return;
        }
        known.push_back(hit);
        std::atomic_ref(hit_count)++;
    }

    std::vector<std::vector<uint8_t>>
        sets;                      // each with a word to spare, so that one can be read at any byte
    std::vector<uint32_t> chosen;  // by seat
};
