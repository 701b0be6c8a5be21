// Finds that a grid has come back to a state that it was in, and so will go round for ever.
//
// A search first notes which tiles take steps, and then takes their fingerprints. It succeeds when
// all of those match at once, twice, with no other tile having stepped and nothing having crossed
// an edge. The second time covers whatever drives the edges, whose state follows a cycle behind.
#pragma once

#include "grid.h"

class Recurrence {
public:
    // Looks for a period of at most `cycles`, in three times as many. `ignored` has cells of
    // registers of the first kind of tile, in order.
    void seek(uint64_t cycles, std::span<const uint32_t> ignored) {
        give_up();
        ignored_cells.assign(ignored.begin(), ignored.end());
        period = cycles;
        left = 3 * cycles;
    }

    void give_up() {
        left = matches = 0;
        stepped.clear();
        fingerprints.clear();
        witnesses.clear();
    }

    bool found() const { return matches == 2; }

    void after_step(Grid& grid, bool traffic) {
        if (!left) return;
        const bool comparing = left-- <= 2 * period;
        stepped.resize(grid.groups.size());
        for (Due each : grid.due) {
            traffic |= comparing && each.lanes & ~stepped[each.group];
            stepped[each.group] |= each.lanes;
        }
        if (traffic) return give_up();
        if (comparing) {
            matches += all_match(grid);
            if (found()) left = 0;
        } else if (left == 2 * period) {
            for (uint32_t group = 0; group < stepped.size(); group++) {
                if (!stepped[group]) continue;
                grid.visit(0, group, [&](Visit& own) {
                    fingerprints.push_back({group, of_registers(own), of_rest(own)});
                    if (witnesses.size() < MOST_WITNESSES) {
                        witnesses.push_back({group, registers(own)});
                    }
                });
            }
        }
    }

private:
    struct Fingerprint {
        uint32_t group;
        uint64_t registers, rest;
    };

    // A copy of a few groups' registers. One cell of it is mostly enough to tell two states apart.
    struct Witness {
        uint32_t group;
        std::vector<Cell> registers;
        uint32_t differed = 0;  // the last time
    };

    static constexpr size_t MOST_WITNESSES = 4;

    // What differs goes first, since it most likely will again.
    bool all_match(Grid& grid) {
        for (Witness& each : witnesses) {
            if (differs(grid, each)) return std::swap(each, witnesses[0]), false;
        }
        for (Fingerprint& each : fingerprints) {
            bool matches;
            grid.visit(0, each.group, [&](Visit& own) {
                matches = of_registers(own) == each.registers && of_rest(own) == each.rest;
            });
            if (!matches) return std::swap(each, fingerprints[0]), false;
        }
        return true;
    }

    bool differs(Grid& grid, Witness& witness) const {
        const Group& group = grid.groups[witness.group];
        for (size_t left = witness.registers.size(); left--;) {
            const uint32_t cell = group.type->first_register + witness.differed;
            if (any(grid.groups.cell(group, cell) ^ witness.registers[witness.differed]) &&
                counts(group, cell))
                return true;
            if (++witness.differed == witness.registers.size()) witness.differed = 0;
        }
        return false;
    }

    bool counts(const Group& group, uint32_t cell) const {
        return group.kind || !std::ranges::binary_search(ignored_cells, cell);
    }

    std::vector<Cell> registers(const Visit& own) const {
        const Kind& kind = *own.group.type;
        std::vector<Cell> found(own.cells + kind.first_register, own.cells + kind.cells);
        if (own.group.kind) return found;
        for (uint32_t cell : ignored_cells) found[cell - kind.first_register] = Cell{};
        return found;
    }

    uint64_t of_registers(const Visit& own) const {
        const std::vector<Cell> cells = registers(own);
        return hashed(0, cells.data(), cells.size() * sizeof(Cell));
    }

    uint64_t of_rest(const Visit& own) const {
        const Kind& kind = *own.group.type;
        uint64_t hash = hashed(0, own.cells, kind.first_register * sizeof(Cell));
        for (const Memory& memory : kind.memories) {
            for (size_t number = 0; number < memory.pages(); number++) {
                each_lane(stepped[own.number], [&](int lane) {
                    const uint8_t* data = memory.page(own.group.pages, number, lane).data();
                    hash = hashed(hash + 1, data, data ? memory.page_bytes() : 0);
                });
            }
        }
        return hash;
    }

    std::vector<uint32_t> ignored_cells;
    std::vector<Lanes> stepped;  // by group
    std::vector<Fingerprint> fingerprints;
    std::vector<Witness> witnesses;
    uint64_t period = 0, left = 0, matches = 0;
};
