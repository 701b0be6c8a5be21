// Some rows of a mesh. It knows links, memory and sleep, and nothing of what a tile does.
//
// A place is an index into the rows with a border round them. The border's places have faces but no
// tiles: whoever owns the grid speaks there for the mesh's edges, and for the rows of other grids.
#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "team.h"
#include "tile.h"

enum Side { WEST, EAST, SOUTH, NORTH };

enum Sleep { SLEEP_SKIPS, SLEEP_IGNORED, SLEEP_CHECKED };

// A tile changed `variable` (an index into STATE) while it claimed to be asleep.
struct SleepViolation {
    size_t place;
    int variable;
};

class Grid {
public:
    static constexpr size_t BYTES_PER_TILE = sizeof(Tile) + 2 * sizeof(Faces) + sizeof(uint32_t);

    Grid(unsigned width, unsigned height, unsigned first_row, unsigned rows, unsigned threads,
         Sleep sleep)
        : width(width), first_row(first_row), rows(rows), team(threads), stride(width + 2),
          sleep(sleep), tiles(new Tile[size_t(width) * rows]), inside((places() + 63) / 64),
          members(threads, Member{std::vector<uint64_t>(inside.size())}) {
        for (auto& each : faces) each.resize(places());
        for (size_t number = 0; number < size_t(width) * rows; number++) {
            const unsigned x = number % width, y = first_row + number / width;
            const unsigned edges = (x == 0) << WEST | (x == width - 1) << EAST |
                                   (y == height - 1) << SOUTH | (y == 0) << NORTH;
            set(inside, place(x, y));
            tiles[number].start(x, y, edges);
            refresh(place(x, y));
        }
    }

    size_t place(int x, int y) const { return size_t(y - int(first_row) + 1) * stride + x + 1; }
    unsigned x_of(size_t place) const { return place % stride - 1; }
    unsigned y_of(size_t place) const { return place / stride - 1 + first_row; }
    bool has_row(unsigned y) const { return y - first_row < rows; }
    Tile& tile(uint32_t place) { return tiles[place - stride - 2 * (place / stride) + 1]; }

    size_t beside(size_t place, int side) const {
        return place + std::array<ptrdiff_t, SIDES>{-1, 1, stride, -ptrdiff_t(stride)}[side];
    }

    const Face& shown(size_t place, int side) const { return faces[now][place][side]; }

    std::array<const Face*, SIDES> seen(size_t place) const {
        auto from = [&](int side) { return &shown(beside(place, side), opposite(side)); };
        return {from(WEST), from(EAST), from(SOUTH), from(NORTH)};
    }

    // Shows `face` to the tile at `place`, from the border on that side, until further notice.
    void present(size_t place, int side, const Face& face) {
        if (same(*seen(place)[side], face)) return;
        for (auto& each : faces) each[beside(place, side)][opposite(side)] = face;
        set(members[0].due, place);
    }

    // To be called when a tile has been changed other than by `step`.
    void refresh(size_t place) {
        for (auto& each : faces) sample(tile(place).cell(), each[place]);
        set(members[0].due, place);
        for (int side = 0; side < SIDES; side++) set(members[0].due, beside(place, side));
    }

    // One cycle of each tile that may be awake. Returns whether any was.
    bool step(uint64_t cycle, bool hold) {
        collect_due(hold != held);
        held = hold;
        team.share(active.size(), [&](unsigned member, size_t first, size_t end) {
            for (size_t at = first; at < end; at++) {
                if (at + 1 < end) prefetch(tile(active[at + 1]));
                step_tile(members[member], active[at], cycle, hold);
            }
        });
        now ^= 1;
        bool awake = false;
        for (Member& member : members) {
            awake |= std::exchange(member.awake, false);
            busy += std::exchange(member.busy, 0);
            halted += std::exchange(member.halted, 0);
        }
        return awake;
    }

    const unsigned width, first_row, rows;
    Team team;
    std::vector<uint32_t> active;  // the places of the last step
    ptrdiff_t busy = 0, halted = 0;  // how many tiles are

private:
    struct alignas(64) Member {
        std::vector<uint64_t> due;  // a bit for each place, for the next step
        bool awake = false;
        ptrdiff_t busy = 0, halted = 0;
    };

    static void set(std::vector<uint64_t>& bits, size_t index, bool value = true) {
        bits[index / 64] |= uint64_t(value) << index % 64;
    }

    static void prefetch(const Tile& tile) {
        for (size_t at = 0; at < SCALAR_BYTES; at += 64) __builtin_prefetch(tile.bytes + at, 1);
    }

    size_t places() const { return size_t(stride) * (rows + 2); }

    void collect_due(bool everyone) {
        if (sleep == SLEEP_CHECKED) sleeping = inside;
        active.clear();
        for (size_t word = 0; word < inside.size(); word++) {
            uint64_t due = everyone ? ~0ull : 0;
            for (Member& member : members) due |= std::exchange(member.due[word], 0);
            if (sleep == SLEEP_CHECKED) sleeping[word] &= ~due;
            for (due = (sleep == SLEEP_SKIPS ? due : ~0ull) & inside[word]; due; due &= due - 1) {
                active.push_back(64 * word + std::countr_zero(due));
            }
        }
    }

    // A tile's last step before it sleeps changes nothing, so both of its `faces` are then alike.
    void step_tile(Member& member, uint32_t place, uint64_t cycle, bool hold) {
        Tile& own = tile(place);
        const Cell& cell = own.cell();
        const int was_busy = cell.busy, was_halted = cell.halted;
        const bool awake = sleep == SLEEP_CHECKED ? step_checked(place, cycle, hold)
                                                  : own.step(seen(place), cycle, hold);
        member.awake |= awake;
        member.busy += cell.busy - was_busy;
        member.halted += cell.halted - was_halted;
        set(member.due, place, awake);
        Faces& next = faces[now ^ 1][place];
        sample(cell, next);
        for (int side = 0; side < SIDES; side++) {
            set(member.due, beside(place, side), !same(next[side], shown(place, side)));
        }
    }

    bool step_checked(size_t place, uint64_t cycle, bool hold) {
        Tile& own = tile(place);
        uint8_t before[sizeof own.bytes];
        std::memcpy(before, own.bytes, sizeof before);
        const bool awake = own.step(seen(place), cycle, hold);
        if (!awake || sleeping[place / 64] >> place % 64 & 1) {
            const int variable = own.changed_since(before);
            if (variable >= 0) throw SleepViolation{place, variable};
        }
        return awake;
    }

    const uint32_t stride;
    const Sleep sleep;
    std::unique_ptr<Tile[]> tiles;
    std::vector<uint64_t> inside, sleeping;  // a bit for each place
    std::vector<Member> members;
    std::vector<Faces> faces[2];
    int now = 0;
    bool held = false;
};
