// A grid as it was between two steps. It shares every parcel and page with the grid, and with
// others.
#pragma once

#include "grid.h"

class SavedGrid {
public:
    explicit SavedGrid(Grid& grid)
        : states(grid.groups.size()), board(grid.boards[grid.now]), busy(grid.busy),
          halted(grid.halted), held(grid.held) {
        grid.team.share(states.size(), [&](unsigned member, size_t number) {
            Group& group = grid.groups[number];
            states[number] = {grid.groups.parcel_of(group, member), group.busy, group.halted};
        });
        for (Page& page : grid.groups.pages) page.share();
        pages = grid.groups.pages;
        grid.alarms.take(due);
        wake(grid);
    }

    void restore(Grid& grid) const {
        grid.team.share(states.size(), [&](unsigned member, size_t number) {
            Group& group = grid.groups[number];
            grid.groups.replace(group, states[number].parcel, member);
            group.busy = states[number].busy;
            group.halted = states[number].halted;
        });
        grid.groups.pages = pages;
        // A tile that is not due shows the same on both boards, and one that is will write the
        // other.
        for (auto& each : grid.boards) each = board;
        grid.busy = busy;
        grid.halted = halted;
        grid.held = held;
        grid.alarms.take(grid.due);
        wake(grid);
    }

private:
    struct State {
        Parcel parcel;
        Lanes busy, halted;
    };

    void wake(Grid& grid) const {
        for (Due each : due) grid.alarms.wake(0, each.group, each.lanes);
    }

    std::vector<State> states;
    std::vector<Page> pages;
    std::vector<Chunk> board;
    std::vector<Due> due;
    ptrdiff_t busy, halted;
    bool held;
};
