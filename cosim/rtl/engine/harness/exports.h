// What grid.py calls. A machine's own harness includes this, and adds to it.
#pragma once

#include "saved.h"

// Sorts seats into groups, and calls `work(visit, lanes, positions)` for each, on any thread.
// `positions` says, for each of those lanes, where its seat is among the `seats`.
inline void visit_seats(Grid& grid, std::span<const uint32_t> seats, auto&& work) {
    struct Party {
        Due due;
        uint32_t positions[LANES];
    };
    std::vector<Party> parties;
    std::vector<uint32_t> numbers(grid.groups.size(), NOBODY);
    for (uint32_t at = 0; at < seats.size(); at++) {
        const uint32_t group = seats[at] / LANES, lane = seats[at] % LANES;
        if (numbers[group] == NOBODY) numbers[group] = parties.size(), parties.push_back({{group}});
        parties[numbers[group]].due.lanes |= 1u << lane;
        parties[numbers[group]].positions[lane] = at;
    }
    grid.team.share(parties.size(), [&](unsigned member, size_t at) {
        const Party& party = parties[at];
        grid.visit(member, party.due.group,
                   [&](Visit& own) { work(own, party.due.lanes, party.positions); });
    });
}

// A tile's cells and then its passing ones, with the inputs that it has now.
inline void sample(Grid& grid, uint32_t seat, Moment moment, uint16_t* into) {
    grid.visit(0, seat / LANES, [&](Visit& own) {
        const Kind& kind = *own.group.type;
        grid.load_inputs(own, 1u << seat % LANES, moment);
        for (uint32_t at = 0; at < kind.cells; at++) {
            *into++ = kind.value(own.cells, at, seat % LANES);
        }
        for (uint32_t at = 0; at < kind.passing; at++) {
            *into++ = lane_of(own.pins[at], seat % LANES);
        }
    });
}

EXPORT Failure grid_open(Grid** grid, const Plan* plan) {
    const Failure failure = attempt([&] {
        *grid = new Grid(*plan);
        (*grid)->reset();
    });
    if (failure.error) delete *grid;
    return failure;
}

EXPORT void grid_close(Grid* grid) { delete grid; }

// As in grid.py.
struct Totals {
    uint64_t evaluated, busy, halted;
};

EXPORT void grid_totals(Grid* grid, Totals* totals) {
    *totals = {grid->evaluated, uint64_t(grid->busy), uint64_t(grid->halted)};
}

// A face on the board, and the tile that reads it, if any does.
struct Spot {
    uint32_t chunk, chunks, seat;
};

static Chunk* copy_faces(const Grid& grid, std::span<const Spot> spots, Chunk* into) {
    for (Spot spot : spots) {
        for (uint32_t at = 0; at < spot.chunks; at++) *into++ = *grid.shown(spot.chunk + at);
    }
    return into;
}

static const Chunk* present_faces(Grid& grid, std::span<const Spot> spots, const Chunk* faces) {
    for (Spot spot : spots) {
        grid.present(spot.chunk, spot.chunks, std::exchange(faces, faces + spot.chunks), spot.seat);
    }
    return faces;
}

EXPORT void grid_shown(Grid* grid, const Spot* spots, size_t count, Chunk* into) {
    copy_faces(*grid, {spots, count}, into);
}

EXPORT void grid_present(Grid* grid, const Spot* spots, size_t count, const Chunk* faces) {
    present_faces(*grid, {spots, count}, faces);
}

// In each cycle the `feeds` are shown the next faces of `fed`, and the `taps` are added to
// `tapped`. `awake` is set to the number of cycles up to the last in which any tile was.
EXPORT Failure grid_run(Grid* grid, size_t time, size_t hold, size_t cycles, const Spot* feeds,
                        size_t feed_count, const Chunk* fed, const Spot* taps, size_t tap_count,
                        Chunk* tapped, uint64_t* awake) {
    return attempt([&] {
        *awake = 0;
        for (size_t cycle = 0; cycle < cycles; cycle++) {
            fed = present_faces(*grid, {feeds, feed_count}, fed);
            tapped = copy_faces(*grid, {taps, tap_count}, tapped);
            grid->collect_due(hold);
            if (grid->due.empty() && !feed_count && !tap_count) break;
            if (grid->step({time + (hold ? 0 : cycle), bool(hold)}, [](auto&&...) {})) {
                *awake = cycle + 1;
            }
        }
    });
}

// As [seat, cell].
EXPORT void grid_cells(Grid* grid, const uint32_t* seats, size_t count, const uint32_t* cells,
                       size_t cell_count, uint16_t* into) {
    constexpr size_t SHARE = 4096;
    grid->team.share((count + SHARE - 1) / SHARE, [&](unsigned, size_t share) {
        for (size_t which = 0; which < cell_count; which++) {
            uint32_t group = NOBODY;
            Cell cell;
            bool is_close = false;
            for (size_t at = share * SHARE; at < std::min(count, (share + 1) * SHARE); at++) {
                if (group != seats[at] / LANES) {
                    const Group& own = grid->groups[group = seats[at] / LANES];
                    is_close = cells[which] < own.type->close_cells;
                    cell = grid->groups.cell(own, is_close ? cells[which] / LANES : cells[which]);
                }
                const int lane = (is_close ? cells[which] : seats[at]) % LANES;
                into[at * cell_count + which] = lane_of(cell, lane);
            }
        }
    });
}

EXPORT Failure grid_sample(Grid* grid, size_t seat, size_t time, size_t hold, uint16_t* into) {
    return attempt([&] { sample(*grid, seat, {time, bool(hold)}, into); });
}

// The `seats` take the state of `source`, and keep their own fixed inputs and memories.
EXPORT Failure grid_copy_state(Grid* grid, size_t source, const uint32_t* seats, size_t count) {
    return attempt([&] {
        const Kind& kind = *grid->groups[source / LANES].type;
        std::vector<uint16_t> state(kind.cells + kind.passing);
        sample(*grid, source, {}, state.data());
        visit_seats(*grid, {seats, count}, [&](Visit& own, Lanes lanes, const uint32_t*) {
            const Cell chosen = flags(lanes);
            std::copy_n(state.data(), kind.close_cells, &lane_of(*own.cells, 0));
            for (uint32_t at = kind.close_cells; at < kind.first_port; at++) {
                own.cells[at] = (own.cells[at] & ~chosen) | (chosen & state[at]);
            }
            for (uint32_t at = kind.first_port; at < kind.cells; at++) {
                if (std::ranges::count(kind.fixed, at)) continue;
                own.cells[at] = (own.cells[at] & ~chosen) | (chosen & state[at]);
            }
            grid->refresh(own, lanes);
        });
        grid->settle_buses();
    });
}

// `data` has `size` bytes for each seat, or only once if it is the `same` for all. Then tiles that
// had the same page before have the same one after.
EXPORT Failure grid_poke(Grid* grid, const uint32_t* seats, size_t count, size_t which,
                         size_t address, const uint8_t* data, size_t size, size_t same) {
    return attempt([&] {
        const Memory& memory = grid->groups[seats[0] / LANES].type->memories[which];
        const size_t page_bytes = memory.page_bytes();
        memory.by_page(address, size, [&](size_t number, size_t start, size_t done, size_t part) {
            Page before, after;
            for (size_t at = 0; at < count; at++) {
                Page& page =
                    memory.page(grid->groups[seats[at] / LANES].pages, number, seats[at] % LANES);
                if (!same || page.is_owned()) {
                    std::memcpy(page.writable(page_bytes) + start,
                                data + (same ? 0 : at * size) + done, part);
                    continue;
                }
                if (!after.data() || page != before) {
                    after = before = page;
                    std::memcpy(after.writable(page_bytes) + start, data + done, part);
                    after.share();
                    after = grid->shared_pages.like(after, page_bytes);
                }
                page = after;
            }
        });
    });
}

EXPORT void grid_peek(Grid* grid, const uint32_t* seats, size_t count, size_t which, size_t address,
                      uint8_t* data, size_t size) {
    const Memory& memory = grid->groups[seats[0] / LANES].type->memories[which];
    memory.by_page(address, size, [&](size_t number, size_t start, size_t done, size_t part) {
        for (size_t at = 0; at < count; at++) {
            const Page& page =
                memory.page(grid->groups[seats[at] / LANES].pages, number, seats[at] % LANES);
            uint8_t* into = data + at * size + done;
            page.data() ? std::memcpy(into, page.data() + start, part) : std::memset(into, 0, part);
        }
    });
}

EXPORT size_t grid_owned_bytes(Grid* grid) {
    size_t total = 0;
    for (size_t number = 0; number < grid->groups.size(); number++) {
        const Group& group = grid->groups[number];
        for (const Memory& memory : group.type->memories) {
            const std::span pages(&memory.page(group.pages, 0, 0), memory.pages() * LANES);
            total += std::ranges::count_if(pages, &Page::is_owned) * memory.page_bytes();
        }
    }
    return total;
}

EXPORT Failure grid_save(SavedGrid** saved, Grid* grid) {
    return attempt([&] { *saved = new SavedGrid(*grid); });
}

EXPORT Failure grid_restore(Grid* grid, const SavedGrid* saved) {
    return attempt([&] { saved->restore(*grid); });
}

EXPORT void grid_forget(SavedGrid* saved) { delete saved; }
