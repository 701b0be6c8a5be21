// What simulator.py calls, besides exports.h.
#include "exports.h"

// Runs until no tile is awake. `slots` has each kind's trace port, or is null. For each awake tile
// and cycle, `traces` gets the cycle's offset, the seat, and `stride` bytes of that port.
// Each group's awake tile-cycles are added to its place in `tallies`.
EXPORT Failure chip_run(Grid* grid, size_t time, size_t cycles, const Slot* slots, size_t stride,
                        uint8_t* traces, uint64_t* counts, uint64_t* tallies) {
    return attempt([&] {
        std::atomic<size_t> taken = 0;
        uint64_t cycle = 0;
        const auto watch = [&](Visit& own, Lanes, Lanes awake) {
            tallies[own.number] += std::popcount(awake);
            if (!slots) return;
            const Slot slot = slots[own.group.kind];
            each_lane(awake, [&](int lane) {
                const uint32_t head[] = {uint32_t(cycle), own.number * LANES + lane};
                uint8_t* row = traces + taken++ * (sizeof head + stride);
                std::memcpy(row, head, sizeof head);
                for (uint32_t at = 0; at < slot.cells(); at++) {
                    const uint16_t cell = lane_of(own.pins[slot.cell + at], lane);
                    std::memcpy(row + sizeof head + sizeof cell * at, &cell, sizeof cell);
                }
            });
        };
        for (; cycle < cycles; cycle++) {
            grid->collect_due(false);
            if (!grid->step({time + cycle, false}, watch)) break;
        }
        counts[0] = cycle, counts[1] = taken;
    });
}

// What a tile would show at the port in the passing cells from `first`, for each value of the fixed
// input in the cell `select`. That is zero again afterwards.
EXPORT Failure chip_ask(Grid* grid, size_t seat, size_t select, const uint16_t* values, size_t count,
                        size_t first, size_t size, uint16_t* into) {
    return attempt([&] {
        grid->visit(0, seat / LANES, [&](Visit& own) {
            uint16_t& chosen = lane_of(own.cells[select], seat % LANES);
            for (uint16_t value : std::span(values, count)) {
                chosen = value;
                grid->show(own);
                for (size_t at = 0; at < size; at++) {
                    *into++ = lane_of(own.pins[first + at], seat % LANES);
                }
            }
            chosen = 0;
        });
    });
}
