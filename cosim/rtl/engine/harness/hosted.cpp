// What hosted.py calls, besides exports.h.
#include "exports.h"

// A kind's ports. Either may have a width of 0.
struct Watched {
    Slot trace, alert;
};

struct Alert {
    uint32_t seat, value;
};

// Of one group. Each has a line of the cache, since threads write them in every cycle.
struct Tally {
    uint64_t awake_cycles, unused[7];
};

// Runs until no tile is awake, or one shows an alert. For each awake tile and cycle, `traces` gets
// the cycle's offset, the seat, and `stride` bytes of the trace port, unless that is 0. `counts`
// gets the numbers of cycles, traces and alerts.
EXPORT Failure hosted_run(Grid* grid, size_t time, size_t cycles, const Watched* kinds,
                          size_t stride, uint8_t* traces, Alert* alerts, uint64_t* counts,
                          Tally* tallies) {
    return attempt([&] {
        std::atomic<size_t> taken = 0, alerted = 0;
        uint64_t cycle = 0;
        const auto watch = [&](Visit& own, Lanes, Lanes awake) {
            tallies[own.number].awake_cycles += std::popcount(awake);
            const auto& [trace, alert] = kinds[own.group.kind];
            each_lane(alert.width ? nonzero(own.pins[alert.cell]) & awake : 0, [&](int lane) {
                alerts[alerted++] = {own.number * LANES + lane, lane_of(own.pins[alert.cell], lane)};
            });
            each_lane(stride ? awake : 0, [&](int lane) {
                const uint32_t head[] = {uint32_t(cycle), own.number * LANES + lane};
                uint8_t* row = traces + taken++ * (sizeof head + stride);
                std::memcpy(row, head, sizeof head);
                for (uint32_t at = 0; at < trace.cells(); at++) {
                    const uint16_t cell = lane_of(own.pins[trace.cell + at], lane);
                    std::memcpy(row + sizeof head + sizeof cell * at, &cell, sizeof cell);
                }
            });
        };
        for (; cycle < cycles && !alerted.load(std::memory_order_relaxed); cycle++) {
            grid->collect_due(false);
            if (!grid->step({time + cycle, false}, watch)) break;
        }
        counts[0] = cycle, counts[1] = taken, counts[2] = alerted;
    });
}

// What a tile would show at the port in the passing cells from `first`, for each value of the fixed
// input in the cell `select`. That is zero again afterwards.
EXPORT Failure hosted_ask(Grid* grid, size_t seat, size_t select, const uint16_t* values,
                          size_t count, size_t first, size_t size, uint16_t* into) {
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
