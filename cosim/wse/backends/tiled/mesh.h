// A grid with the host at its edges. backend.py says what each call is for.
#pragma once

#include <list>
#include <stdexcept>

#include "grid.h"
#include "recurrence.h"
#include "sender.h"

// Those of library.py.
struct Settings {
    uint32_t width, height, first_row, rows, threads, sleep, colors, command_color, reply_color;
};
struct Progress {
    uint64_t cycles, evaluated, received, unsent, busy, halted;
};
struct Departure {
    uint64_t wavelet;
    uint16_t x, y;
    uint32_t side;
};

class Mesh {
public:
    explicit Mesh(const Settings& settings)
        : grid(settings.width, settings.height, settings.first_row, settings.rows, settings.threads,
               Sleep(settings.sleep)),
          settings(settings), backpressure(settings.height) {
        open.room1 = open.room2 = (1ull << settings.colors) - 1;
        for (unsigned y = grid.first_row; grid.has_row(y); y++) {
            add_edge(0, y, WEST);
            add_edge(grid.width - 1, y, EAST);
        }
        for (unsigned x = 0; x < grid.width; x++) {
            if (grid.has_row(0)) add_edge(x, 0, NORTH);
            if (grid.has_row(settings.height - 1)) add_edge(x, settings.height - 1, SOUTH);
        }
    }

    void send(int x, int y, int side, unsigned color, const uint64_t* wavelets, size_t count) {
        senders[{grid.place(x, y), side}].queue(color, wavelets, count);
        unsent += count;
    }

    size_t waiting(int y, unsigned color) {
        const auto found = senders.find({grid.place(0, y), WEST});
        return found == senders.end() ? 0 : found->second.waiting(color);
    }

    // Whether a row's west edge has no room for replies.
    void set_backpressure(int y, bool on) {
        if (backpressure[y] == on) return;
        backpressure[y] = on;
        const Edge edge{grid.place(0, y), WEST};
        if (!senders.contains(edge)) grid.present(edge.first, edge.second, at_rest(edge));
    }

    // Runs until a limit, or until anything else in the result has to be looked at. A cycle in which
    // nothing changes is not counted, and ends the call.
    Progress advance(uint64_t time, bool hold, uint64_t cycles, uint64_t work, uint64_t wavelets) {
        Progress done{};
        const auto flags = [&] { return std::tuple(!unsent, !grid.busy, !grid.halted); };
        const auto at_first = flags();
        do {
            const size_t unsent_before = unsent;
            const bool sending = drive_edges();
            const size_t received = receive();
            done.received += received;
            const bool awake = grid.step(time + (hold ? 0 : done.cycles), hold);
            done.evaluated += grid.active.size();
            if (!awake && !sending) break;
            record_traces(done.cycles++);
            recurrence.after_step(grid, received || unsent != unsent_before);
        } while (done.cycles < cycles && done.evaluated < work && done.received < wavelets &&
                 flags() == at_first);
        done.unsent = unsent;
        done.busy = grid.busy;
        done.halted = grid.halted;
        return done;
    }

    // Gives one tile the commands, on its own and under `hold`, and keeps the values of its replies.
    // The mesh must be asleep, and stay so but for them. `grid.refresh` must follow.
    void transact(size_t place, uint64_t time, const uint64_t* commands, size_t count,
                  uint16_t* values, size_t replies) {
        Tile& tile = grid.tile(place);
        auto seen = grid.seen(place);
        Face at_rest = *seen[WEST], west;
        at_rest.room1 |= 1u << settings.reply_color;
        at_rest.room2 |= 1u << settings.reply_color;
        seen[WEST] = &west;
        Sender sender;
        sender.queue(settings.command_color, commands, count);
        Faces shown;
        size_t heard = 0, cycles = 0;
        for (bool going = true; going; cycles++) {
            sample(tile.cell(), shown);
            sender.drive(west = at_rest);
            if (shown[WEST].valid && heard < replies) values[heard++] = shown[WEST].wavelet;
            going = !sender.settled(shown[WEST]);
            sender.clock(shown[WEST]);
            going |= tile.step(seen, time, true);
            if (cycles > PATIENCE * (1 + count + replies)) break;
        }
        if (heard < replies || !sender.empty()) throw NoReply{place};
    }

    struct NoReply {
        size_t place;
    };

    Grid grid;
    SharedPages shared_pages;
    Recurrence recurrence;
    std::list<Watchpoints> watchpoints;
    std::atomic<size_t> watchpoint_hits = 0;
    std::vector<Departure> departures;
    std::vector<uint32_t> traces;  // for each awake tile: the cycle of the call, x, y, and its word
    std::vector<bool> untraced;  // by place, unless it is empty

private:
    static constexpr size_t PATIENCE = 100;  // cycles for each word
    using Edge = std::pair<size_t, int>;  // a place and a side

    void add_edge(int x, int y, int side) {
        edges.emplace_back(grid.place(x, y), side);
        grid.present(grid.place(x, y), side, open);
    }

    Face at_rest(Edge edge) const {
        Face face = open;
        if (edge.second == WEST && backpressure[grid.y_of(edge.first)]) {
            face.room1 = face.room2 = open.room1 & ~(1u << settings.reply_color);
        }
        return face;
    }

    // Returns whether any sender changes in this cycle. One exists only while it has wavelets.
    bool drive_edges() {
        bool changing = false;
        for (auto each = senders.begin(); each != senders.end();) {
            auto& [edge, sender] = *each;
            Face face = at_rest(edge);
            sender.drive(face);
            grid.present(edge.first, edge.second, face);
            if (sender.empty()) {
                each = senders.erase(each);
                continue;
            }
            const Face& receiver = grid.shown(edge.first, edge.second);
            changing |= !sender.settled(receiver);
            unsent -= sender.clock(receiver);
            ++each;
        }
        return changing;
    }

    size_t receive() {
        const size_t before = departures.size();
        for (auto [place, side] : edges) {
            if (const Face& face = grid.shown(place, side); face.valid) {
                const uint16_t x = grid.x_of(place), y = grid.y_of(place);
                departures.push_back({face.wavelet, x, y, uint32_t(side)});
            }
        }
        return departures.size() - before;
    }

    void record_traces([[maybe_unused]] uint32_t cycle) {
#if TRACED
        for (uint32_t place : grid.active) {
            const Cell& cell = grid.tile(place).cell();
            if (cell.asleep || (!untraced.empty() && untraced[place])) continue;
            const uint32_t* word = cell.trace_port.data();
            traces.insert(traces.end(), {cycle, grid.x_of(place), grid.y_of(place)});
            traces.insert(traces.end(), word, word + sizeof cell.trace_port / sizeof *word);
        }
#endif
    }

    const Settings settings;
    Face open;  // an edge has room, unless it has `backpressure`
    std::vector<bool> backpressure;  // by row
    std::vector<Edge> edges;
    std::map<Edge, Sender> senders;
    size_t unsent = 0;
};
