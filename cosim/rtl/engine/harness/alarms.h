// Which tiles are due for a step. Each thread notes its own, and they are merged between steps.
#pragma once

#include <algorithm>
#include <vector>

#include "plan.h"

struct Due {
    uint32_t group;
    Lanes lanes;
};

class Alarms {
public:
    explicit Alarms(const Plan& plan) : members(plan.threads), firsts{0} {
        for (Member& member : members) {
            member.lanes.resize(plan.groups.size);
            member.groups.resize((plan.groups.size + 63) / 64);
            member.buses.resize(plan.buses.size);
        }
        for (const GroupPlan& group : plan.groups) {
            const uint32_t* readers = &plan.readers[group.readers];
            for (uint32_t output = 0; output < plan.kinds[group.kind].outputs.size; output++) {
                const size_t first = wires.size();
                each_lane(group.taken, [&](int lane) {
                    add(first, output, lane, readers[output * LANES + lane]);
                });
            }
            firsts.push_back(wires.size());
        }
    }

    void wake(unsigned member, uint32_t group, Lanes lanes) {
        if (!lanes) return;
        Member& own = members[member];
        own.lanes[group] |= lanes;
        own.groups[group / 64] |= 1ull << group % 64;
        own.lowest = std::min(own.lowest, group / 64);
        own.highest = std::max(own.highest, group / 64);
    }

    // `changed` has, for each output of the group, the lanes in which it has.
    void wake_readers(unsigned member, uint32_t group, const Lanes* changed) {
        for (const Wire& wire :
             std::span(wires.data() + firsts[group], wires.data() + firsts[group + 1])) {
            const Lanes lanes = changed[wire.output] & wire.lanes;
            if (wire.target & BUS) {
                members[member].buses[wire.target ^ BUS] |= lanes != 0;
            } else {
                wake(member, wire.target, std::rotl(lanes, wire.shift));
            }
        }
    }

    void prefetch(uint32_t group) const {
        prefetch_bytes(wires.data() + firsts[group],
                       (firsts[group + 1] - firsts[group]) * sizeof(Wire));
    }

    // Whether a member of the bus has changed what it shows since this was last asked.
    bool take_bus(uint32_t bus) {
        bool changed = false;
        for (Member& member : members) changed |= std::exchange(member.buses[bus], false);
        return changed;
    }

    // In order. They are no longer due after this.
    void take(std::vector<Due>& due) {
        uint32_t lowest = ~0u, highest = 0;
        for (Member& member : members) {
            lowest = std::min(lowest, std::exchange(member.lowest, ~0u));
            highest = std::max(highest, std::exchange(member.highest, 0));
        }
        due.clear();
        for (size_t word = lowest; word <= highest; word++) {
            uint64_t groups = 0;
            for (Member& member : members) groups |= member.groups[word];
            if (!groups) continue;
            const size_t first = due.size();
            for (uint64_t left = groups; left; left &= left - 1) {
                due.push_back({uint32_t(64 * word + std::countr_zero(left))});
            }
            for (Member& member : members) {
                if (!member.groups[word]) continue;
                member.groups[word] = 0;
                for (Due& each : std::span(due).subspan(first)) {
                    each.lanes |= std::exchange(member.lanes[each.group], 0);
                }
            }
        }
    }

private:
    // Lanes of one output whose readers are in one group, all the same number of lanes further on.
    struct Wire {
        uint32_t target;
        Lanes lanes;
        uint16_t output;
        int16_t shift;
    };

    struct alignas(64) Member {
        std::vector<Lanes> lanes;      // by group
        std::vector<uint64_t> groups;  // a bit for each that has any
        std::vector<uint8_t> buses;
        uint32_t lowest = ~0u, highest = 0;  // of the words of `groups`
    };

    void add(size_t first, uint32_t output, int lane, uint32_t reader) {
        if (reader == NOBODY) return;
        const uint32_t target = reader & BUS ? reader : reader / LANES;
        const int16_t shift = reader & BUS ? 0 : int(reader % LANES) - lane;
        const auto is_it = [&](const Wire& wire) {
            return wire.target == target && wire.shift == shift;
        };
        auto found = std::find_if(wires.begin() + first, wires.end(), is_it);
        if (found == wires.end()) found = wires.insert(found, {target, 0, uint16_t(output), shift});
        found->lanes |= 1u << lane;
    }

    std::vector<Member> members;
    std::vector<Wire> wires;
    std::vector<uint32_t> firsts;  // of each group's wires
};
