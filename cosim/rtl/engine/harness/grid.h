// Steps a grid. It knows faces, memories and sleep, and nothing of what a tile does.
#pragma once

#include "alarms.h"
#include "groups.h"
#include "team.h"

// What a step is given, besides the faces.
struct Moment {
    uint64_t cycle;
    bool hold;
};

// A group while a thread works on it.
struct Visit {
    unsigned member;
    uint32_t number;
    Group& group;
    Cell* cells;
    Cell* pins;                // the passing cells
    const Cell* next = cells;  // those of the group that will follow, to be fetched meanwhile
};

class Grid {
public:
    explicit Grid(const Plan& given)
        : plan(given), team(plan.threads), groups(plan), alarms(plan), members(plan.threads) {
        for (auto& each : boards) each.resize(plan.chunks);
        for (Member& member : members) {
            for (const Kind& kind : plan.kinds) {
                member.pins.resize(std::max<size_t>(member.pins.size(), kind.passing));
                member.scratch.emplace_back(kind.scratch_cells + kind.lane_scratch_cells);
                member.changed.resize(std::max(member.changed.size(), kind.outputs.size));
            }
        }
    }

    void reset() {
        team.share(groups.size(), [&](unsigned member, size_t number) {
            Group& group = groups[number];
            Cell* cells = groups.blank(group, member);
            for (size_t at = 0; at < group.type->initial.size; at++) {
                const uint16_t value = group.type->initial[at];
                if (at < group.type->close_cells) group.type->value(cells, at, 0) = value;
                else if (value) cells[at] = Cell{} + value;
            }
            for (const uint16_t* values = &plan.fixed[group.fixed];
                 uint32_t at : group.type->fixed) {
                std::memcpy(&cells[at], std::exchange(values, values + LANES), sizeof(Cell));
            }
            visit(member, number, [&](Visit& own) { refresh(own, group.taken); });
        });
        settle_buses();
    }

    // For work on a group between steps. Threads may visit different groups at once.
    void visit(unsigned member, uint32_t number, auto&& work) {
        Group& group = groups[number];
        const bool was_resident = group.cells && group.last_used;
        Visit own{member, number, group, groups.open(group, member), members[member].pins.data()};
        work(own);
        groups.close(group, member, was_resident);
    }

    // To be called when tiles have been changed other than by `step`, and then `settle_buses`.
    void refresh(Visit& own, Lanes lanes) {
        show(own);
        publish(own, own.group.taken, now ^ 1);
        publish(own, own.group.taken, now);
        alarms.wake(own.member, own.number, lanes);
    }

    const Chunk* shown(uint32_t chunk) const { return &boards[now][chunk]; }

    // Shows a face from outside the grid to the tile in `seat`, until further notice.
    void present(uint32_t chunk, uint32_t chunks, const Chunk* face, uint32_t seat) {
        if (!std::memcmp(shown(chunk), face, chunks * sizeof(Chunk))) return;
        for (auto& board : boards) std::memcpy(&board[chunk], face, chunks * sizeof(Chunk));
        alarms.wake(0, seat / LANES, 1u << seat % LANES);
    }

    void show(Visit& own) {
        own.group.type->show(own.cells, own.pins, scratch(own), nullptr, own.next);
    }

    void load_inputs(Visit& own, Lanes lanes, Moment moment) const {
        const Kind& kind = *own.group.type;
        const uint32_t* sources = &plan.sources[own.group.sources];
        for (const Face& face : kind.inputs) {
            for (uint32_t at = 0; at < face.chunks; at++) {
                const Chunk* board = shown(at);
                chunks_to_cells(own.pins + face.cell + at * CELLS_IN_A_CHUNK, lanes,
                                [&](int lane) { return board[sources[lane]]; });
            }
            sources += LANES;
        }
        set_every_lane(own.pins, kind.cycle, moment.cycle);
        set_every_lane(own.pins, kind.hold, moment.hold);
    }

    // The clock edge of those lanes, whose inputs are loaded. Returns the ones that were awake.
    // If they are few, the pins of the other lanes are rubbish after it.
    Lanes clock(Visit& own, Lanes lanes) {
        const Kind& kind = *own.group.type;
        const Cell due = flags(lanes);
        const auto run = [&](Kind::Function for_all, Kind::Function for_one) {
            if (!are_few(lanes)) return for_all(own.cells, own.pins, scratch(own), &due, own.next);
            each_lane(lanes, [&](int lane) {
                for_one(&lane_of(*own.cells, lane), &lane_of(*own.pins, lane),
                        scratch(own) + kind.scratch_cells, &due, nullptr);
            });
        };
        run(kind.step, kind.step_lane);
        own.group.trail.count = 0;
        for (const Memory& memory : kind.memories) {
            memory.serve(own.group.pages, own.cells, own.pins, lanes, own.group.trail);
        }
        run(kind.show, kind.show_lane);
        return lanes & ~raised(own, kind.asleep);
    }

    // Finds who is due in the next step, which must follow with the same `hold`.
    void collect_due(bool hold) {
        if (std::exchange(held, hold) != hold) wake_all();
        alarms.take(due);
        if (plan.sleep == SLEEP_SKIPS) return;
        called.assign(groups.size(), 0);
        for (Due each : due) called[each.group] = each.lanes;
        wake_all();
        alarms.take(due);
    }

    // One cycle of each tile that is due. `watch(visit, stepped, awake)` is called for each group,
    // on any thread. Returns whether any tile was awake.
    bool step(Moment moment, auto&& watch) {
        steps++;
        // Turning round finds in the cache what the last step left there.
        const bool backwards = steps % 2;
        team.share(
            due.size(),
            [&](unsigned member, size_t at) {
                const size_t way = backwards ? -1 : 1;
                const bool looks_ahead = due.size() > CACHED_GROUPS && at + 2 * way < due.size();
                const Cell* next =
                    looks_ahead ? prefetch(due[at + way].group, due[at + 2 * way].group) : nullptr;
                step_group(member, due[at], next, moment, watch);
            },
            backwards);
        now ^= 1;
        settle_buses();
        if (!groups.all_fit() && steps % PATIENCE == 0) pack_idle_groups();
        bool awake = false;
        for (Member& member : members) {
            awake |= std::exchange(member.awake, false);
            busy += std::exchange(member.busy, 0);
            halted += std::exchange(member.halted, 0);
            evaluated += std::exchange(member.evaluated, 0);
        }
        return awake;
    }

    void settle_buses() {
        for (uint32_t number = 0; number < plan.buses.size; number++) {
            if (!alarms.take_bus(number)) continue;
            const Bus& bus = plan.buses[number];
            const std::span speakers(&plan.bus_members[bus.first_member], bus.speakers);
            bool changed = false;
            for (uint32_t at = 0; at < bus.chunks; at++) {
                Chunk all{};
                for (uint32_t chunk : speakers) all |= *shown(chunk + at);
                changed |= !same(all, *shown(bus.chunk + at));
                for (auto& board : boards) board[bus.chunk + at] = all;
            }
            if (!changed) continue;
            for (uint32_t seat : std::span(speakers.data() + bus.speakers, bus.listeners)) {
                alarms.wake(0, seat / LANES, 1u << seat % LANES);
            }
        }
    }

    const Plan plan;
    Team team;
    Groups groups;
    SharedPages shared_pages;
    std::vector<Due> due;            // in the last step
    ptrdiff_t busy = 0, halted = 0;  // how many tiles are
    uint64_t evaluated = 0;          // tile-cycles so far

private:
    friend class SavedGrid;

    static constexpr uint64_t PATIENCE = 16;    // steps that a group may idle before it is packed
    static constexpr size_t CACHED_GROUPS = 8;  // so many stay in the cache from step to step

    struct alignas(64) Member {
        std::vector<Cell> pins, before;
        std::vector<std::vector<Cell>> scratch;  // by kind
        std::vector<Lanes> changed;
        std::vector<uint32_t> kept;  // groups that it has left resident
        bool awake = false;
        ptrdiff_t busy = 0, halted = 0, evaluated = 0;
    };

    Cell* scratch(const Visit& own) { return members[own.member].scratch[own.group.kind].data(); }

    static Lanes raised(const Visit& own, Slot flag) {
        return flag.width ? nonzero(own.pins[flag.cell]) : 0;
    }

    // Asks for what the next group will need, and for what tells that of the one after. Returns its
    // cells. If another thread has got to them first, the addresses are merely of no use.
    const Cell* prefetch(uint32_t next, uint32_t after) {
        const Group &group = groups[next], &later = groups[after];
        prefetch_bytes(&later, sizeof later);
        alarms.prefetch(next);
        group.trail.prefetch();
        const uint32_t* sources = &plan.sources[group.sources];
        for (size_t at = 0; at < group.type->inputs.size * LANES; at++) {
            __builtin_prefetch(shown(sources[at]));
        }
        for (uint32_t first = group.first_chunk; const Face& face : group.type->outputs) {
            for (auto& board : boards) {
                prefetch_bytes(&board[first], face.chunks * LANES * sizeof(Chunk));
            }
            first += face.chunks * LANES;
        }
        prefetch_bytes(&plan.sources[plan.groups[after].sources],
                       group.type->inputs.size * LANES * sizeof(uint32_t));
        return group.cells;
    }

    void wake_all() {
        for (uint32_t number = 0; number < groups.size(); number++) {
            alarms.wake(0, number, groups[number].taken);
        }
    }

    // A tile's last step before it sleeps changes nothing, so both boards then show the same of it.
    void step_group(unsigned number, Due due, const Cell* next, Moment moment, auto&& watch) {
        Member& member = members[number];
        Group& group = groups[due.group];
        const Kind& kind = *group.type;
        const bool was_resident = group.cells;
        Visit own{number, due.group, group, groups.open(group, number), member.pins.data()};
        if (next) own.next = next;
        load_inputs(own, due.lanes, moment);
        if (plan.sleep == SLEEP_CHECKED) {
            member.before.assign(own.cells, own.cells + kind.first_port);
        }
        const Lanes awake = clock(own, due.lanes);
        if (plan.sleep == SLEEP_CHECKED) {
            check_sleep(own, group.taken & ~(awake & called[due.group]));
        }
        watch(own, due.lanes, awake);
        publish(own, due.lanes, now ^ 1);
        alarms.wake(number, due.group, awake);

        const auto count = [&](Lanes& lanes, Slot flag) {
            const Lanes before =
                std::exchange(lanes, (lanes & ~due.lanes) | (raised(own, flag) & due.lanes));
            return std::popcount(lanes) - std::popcount(before);
        };
        member.awake |= awake != 0;
        member.busy += count(group.busy, kind.busy);
        member.halted += count(group.halted, kind.halted);
        member.evaluated += std::popcount(due.lanes);
        group.last_used = steps;
        groups.close(group, number, was_resident || awake);
        if (!was_resident && group.cells && !groups.all_fit()) member.kept.push_back(due.group);
    }

    // Puts the outputs on a board, and wakes the readers of those that differ from the present one.
    void publish(Visit& own, Lanes lanes, int board) {
        Lanes* changed = members[own.member].changed.data();
        uint32_t first = own.group.first_chunk;
        for (const Face& face : own.group.type->outputs) {
            Lanes differing = 0;
            for (uint32_t at = 0; at < face.chunks; at++) {
                const Chunk* before = shown(first + at);
                Chunk* after = &boards[board][first + at];
                cells_to_chunks(own.pins + face.cell + at * CELLS_IN_A_CHUNK, lanes,
                                [&](int lane, Chunk chunk) {
                                    differing |= Lanes(!same(chunk, before[lane * face.chunks]))
                                                 << lane;
                                    after[lane * face.chunks] = chunk;
                                });
            }
            *changed++ = differing;
            first += face.chunks * LANES;
        }
        alarms.wake_readers(own.member, own.number, members[own.member].changed.data());
    }

    void check_sleep(const Visit& own, Lanes sleeping) const {
        const std::vector<Cell>& before = members[own.member].before;
        const bool is_close = own.group.type->close_cells;
        const Cell chosen = is_close ? ~Cell{} : flags(sleeping);
        for (uint32_t at = 0; sleeping && at < before.size(); at++) {
            if (const Cell changed = (own.cells[at] ^ before[at]) & chosen; any(changed)) {
                const uint32_t first = own.number * LANES, lane = std::countr_zero(nonzero(changed));
                if (is_close) fail({CHANGED_IN_SLEEP, first, at * LANES + lane});
                fail({CHANGED_IN_SLEEP, first + lane, at});
            }
        }
    }

    void pack_idle_groups() {
        idle.clear();
        for (Member& member : members) {
            std::erase_if(member.kept, [&](uint32_t number) {
                Group& group = groups[number];
                if (group.cells && group.last_used + PATIENCE > steps) return false;
                if (std::exchange(group.last_used, 0) && group.cells) idle.push_back(number);
                return true;
            });
        }
        team.share(idle.size(),
                   [&](unsigned member, size_t at) { groups.pack(groups[idle[at]], member); });
    }

    Alarms alarms;
    std::vector<Member> members;
    std::vector<Chunk> boards[2];
    std::vector<Lanes> called;  // by group, those that would be due if sleeping tiles were skipped
    std::vector<uint32_t> idle;
    uint64_t steps = 0;
    int now = 0;
    bool held = false;
};
