// The state of all tiles. A group's cells are *resident* while there is room, and otherwise in a
// parcel.
#pragma once

#include "parcel.h"
#include "plan.h"

struct Group : GroupPlan {
    const Kind* type;
    Page* pages;
    Cell* cells = nullptr;  // if it is resident
    Parcel parcel;          // if it is not
    Lanes busy = 0, halted = 0;
    uint64_t last_used = 0;
    Trail trail;
};

class Groups {
public:
    explicit Groups(const Plan& plan) : hands(plan.threads) {
        size_t page_count = 0;
        for (const Kind& kind : plan.kinds) most_cells = std::max<size_t>(most_cells, kind.cells);
        for (const GroupPlan& each : plan.groups) page_count += plan.kinds[each.kind].pages * LANES;
        pages.resize(page_count);
        all.reserve(plan.groups.size);
        for (Page* next = pages.data(); const GroupPlan& each : plan.groups) {
            all.push_back({each, &plan.kinds[each.kind], next});
            next += all.back().type->pages * LANES;
        }
        most_resident = plan.resident_bytes / (most_cells * sizeof(Cell));
    }

    ~Groups() {
        for (Group& group : all) free(group.cells);
        for (Hand& hand : hands) {
            for (Cell* cells : hand.spare) free(cells);
        }
    }

    Group& operator[](size_t number) { return all[number]; }
    size_t size() const { return all.size(); }
    bool all_fit() const { return all.size() <= most_resident; }

    // Makes its cells resident until `close`. Each thread gives its own number.
    Cell* open(Group& group, unsigned member) {
        if (!group.cells) [[unlikely]] {
            blank(group, member);
            group.parcel.unpack(group.cells);
            group.parcel = {};
        }
        return group.cells;
    }

    // As `open`, for a group that has no state yet.
    Cell* blank(Group& group, unsigned member) {
        std::vector<Cell*>& spare = hands[member].spare;
        if (spare.empty()) {
            const size_t size = (most_cells * sizeof(Cell) + 63) / 64 * 64;
            spare.push_back(
                static_cast<Cell*>(std::memset(checked(aligned_alloc(64, size)), 0, size)));
        }
        group.cells = spare.back();
        spare.pop_back();
        resident++;
        return group.cells;
    }

    // It stays resident if there is room for all, or if it is `wanted_soon` and there is room for
    // it.
    void close(Group& group, unsigned member, bool wanted_soon) {
        if (!all_fit() && (!wanted_soon || resident > most_resident)) pack(group, member);
    }

    void pack(Group& group, unsigned member) {
        if (!group.cells) return;
        group.parcel = parcel_of(group, member);
        group.parcel.erase(group.cells);
        release(group, member);
    }

    Parcel parcel_of(Group& group, unsigned member) {
        return group.cells ? Parcel({group.cells, group.type->cells}, hands[member].bench)
                           : group.parcel;
    }

    void replace(Group& group, const Parcel& parcel, unsigned member) {
        group.parcel = parcel;
        if (!group.cells) return;
        std::memset(group.cells, 0, group.type->cells * sizeof(Cell));
        release(group, member);
    }

    Cell cell(const Group& group, uint32_t number) const {
        return group.cells ? group.cells[number] : group.parcel[number];
    }

    std::vector<Page> pages;

private:
    static constexpr size_t MOST_SPARE =
        256;  // or one thread's would pile up while another has none

    struct alignas(64) Hand {
        std::vector<Cell*> spare;  // all zeros. The last is the likeliest to be in the cache
        Parcel::Bench bench;
    };

    void release(Group& group, unsigned member) {
        std::vector<Cell*>& spare = hands[member].spare;
        Cell* cells = std::exchange(group.cells, nullptr);
        resident--;
        spare.size() < MOST_SPARE ? spare.push_back(cells) : free(cells);
    }

    std::vector<Group> all;
    std::vector<Hand> hands;
    size_t most_cells = Parcel::STRIDE, most_resident;
    std::atomic<size_t> resident = 0;
};
