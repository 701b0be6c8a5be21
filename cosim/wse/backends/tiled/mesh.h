// A grid with the host at its edges. backend.py says what each call is for.
#pragma once

#include "edges.h"
#include "exports.h"
#include "recurrence.h"
#include "watchpoints.h"

// Those of mesh.py.
constexpr uint32_t NO_REPLY = FIRST_OWN_ERROR;

struct Settings {
    Array<Edge> edges;
    LinkFormat format;
    uint32_t command_color, reply_color;
    uint32_t west_given, west_shown;  // the passing cells of that face
    WritePins writers[2];
    Slot trace;
};

struct Progress {
    uint64_t cycles, evaluated, received, unsent, busy, halted;
};

class Mesh {
public:
    Mesh(Grid& grid, const Settings& settings)
        : grid(grid), edges(grid, settings.edges, settings.format), traces(grid.team.size()),
          settings(settings) {}

    // Runs until a limit, or until anything else in the result has to be looked at. A cycle in
    // which nothing changes is not counted, and ends the call.
    Progress advance(uint64_t time, bool hold, uint64_t cycles, uint64_t work, uint64_t wavelets) {
        Progress done{};
        const auto flags = [&] { return std::tuple(!edges.unsent, !grid.busy, !grid.halted); };
        const auto at_first = flags();
        const uint64_t evaluated = grid.evaluated;
        do {
            const Moment moment{time + (hold ? 0 : done.cycles), hold};
            const size_t unsent = edges.unsent;
            const bool sending = edges.drive();
            grid.collect_due(hold);
            const size_t received = edges.receive();
            done.received += received;
            if (samples) take_samples(moment);
            const bool awake = grid.step(moment, [&](const Visit& own, Lanes, Lanes awake) {
                watch(own, awake);
                if (settings.trace.width) trace(own, awake, done.cycles);
            });
            done.evaluated = grid.evaluated - evaluated;
            if (!awake && !sending) break;
            done.cycles++;
            recurrence.after_step(grid, received || edges.unsent != unsent);
        } while (done.cycles < cycles && done.evaluated < work && done.received < wavelets &&
                 flags() == at_first);
        done.unsent = edges.unsent;
        done.busy = grid.busy;
        done.halted = grid.halted;
        return done;
    }

    // Gives those tiles the commands, each on its own and under `hold`, and keeps `replies` values
    // of each. The mesh must be asleep, and stay so but for them. `Grid::refresh` must follow.
    void transact(Visit& own, Lanes lanes, uint64_t time, std::span<const uint64_t> commands,
                  auto&& values_of, size_t replies) {
        const LinkFormat& format = settings.format;
        Sender senders[LANES];
        size_t heard[LANES] = {};
        each_lane(lanes, [&](int lane) {
            senders[lane].queue(settings.command_color, commands.data(), commands.size());
        });
        grid.show(own);
        Lanes going = lanes;
        for (size_t left = PATIENCE * (1 + commands.size() + replies); going && left; left--) {
            grid.load_inputs(own, going, {time, true});
            Lanes sending = 0;
            each_lane(going, [&](int lane) {
                const Link shown = format.read(bits_of(own, settings.west_shown, lane).chunks);
                Link given = format.read(bits_of(own, settings.west_given, lane).chunks);
                given.room1 |= 1u << settings.reply_color;
                given.room2 |= 1u << settings.reply_color;
                senders[lane].drive(given);
                set_bits(own, settings.west_given, lane, format.write(given));
                if (shown.valid && heard[lane] < replies) {
                    values_of(lane)[heard[lane]++] = shown.wavelet;
                }
                sending |= Lanes(!senders[lane].settled(shown)) << lane;
                senders[lane].clock(shown);
            });
            going = sending | grid.clock(own, going);
        }
        each_lane(lanes, [&](int lane) {
            if (heard[lane] < replies || !senders[lane].empty()) {
                fail({NO_REPLY, own.number * LANES + lane});
            }
        });
    }

    Grid& grid;
    Edges edges;
    Recurrence recurrence;
    Watchpoints watchpoints;
    // For each thread, and each awake tile: the cycle of the call, its seat, and its word.
    std::vector<std::vector<uint32_t>> traces;
    std::vector<Lanes> untraced;        // by group, unless it is empty
    std::span<const uint32_t> sampled;  // seats, which the next cycle puts in `samples`
    uint16_t* samples = nullptr;

private:
    static constexpr size_t PATIENCE = 100;  // cycles for each word

    void watch(const Visit& own, Lanes awake) {
        for (const WritePins& pins : settings.writers) watchpoints.look(own, awake, pins);
    }

    void trace(const Visit& own, Lanes awake, uint32_t cycle) {
        std::vector<uint32_t>& records = traces[own.member];
        each_lane(untraced.empty() ? awake : awake & ~untraced[own.number], [&](int lane) {
            records.insert(records.end(), {cycle, own.number * LANES + lane});
            for (uint32_t bit = 0; bit < settings.trace.width; bit += 32) {
                const Slot word{settings.trace.cell + bit / 16,
                                std::min(32u, settings.trace.width - bit)};
                records.push_back(number(own.pins, word, lane));
            }
        });
    }

    void take_samples(Moment moment) {
        const Kind& kind = grid.plan.kinds[0];
        for (uint32_t seat : sampled) {
            sample(grid, seat, moment, std::exchange(samples, samples + kind.cells + kind.passing));
        }
        samples = nullptr;
    }

    LinkFormat::Bits bits_of(const Visit& own, uint32_t cell, int lane) const {
        LinkFormat::Bits bits;
        for (uint32_t at = 0; at < settings.format.chunks * CELLS_IN_A_CHUNK; at++) {
            bits.chunks[at / CELLS_IN_A_CHUNK][at % CELLS_IN_A_CHUNK] =
                lane_of(own.pins[cell + at], lane);
        }
        return bits;
    }

    void set_bits(Visit& own, uint32_t cell, int lane, const LinkFormat::Bits& bits) const {
        for (uint32_t at = 0; at < settings.format.chunks * CELLS_IN_A_CHUNK; at++) {
            lane_of(own.pins[cell + at], lane) =
                bits.chunks[at / CELLS_IN_A_CHUNK][at % CELLS_IN_A_CHUNK];
        }
    }

    const Settings settings;
};
