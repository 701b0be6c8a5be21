// The host's ends of the links at the mesh's edges.
#pragma once

#include <map>

#include "grid.h"
#include "sender.h"

// As in mesh.py, which lists them in order of their seats.
struct Edge {
    uint32_t seat, given,
        shown;  // the chunks of what the tile is given there, and of what it shows
};

struct Departure {
    uint64_t wavelet, edge;
};

class Edges {
public:
    Edges(Grid& grid, Array<Edge> edges, LinkFormat format)
        : grid(&grid), edges(edges), format(format), backpressure(edges.size),
          firsts(grid.groups.size() + 1) {
        for (uint32_t edge = 0; edge < edges.size; edge++) {
            present(edge, at_rest(edge));
            firsts[edges[edge].seat / LANES + 1]++;
        }
        for (size_t group = 1; group < firsts.size(); group++) firsts[group] += firsts[group - 1];
    }

    void send(uint32_t edge, unsigned color, std::span<const uint64_t> wavelets) {
        Sender& sender = senders[edge];
        if (sender.empty()) sender = {};  // as under cocotb, one that has just finished starts anew
        sender.queue(color, wavelets.data(), wavelets.size());
        unsent += wavelets.size();
    }

    size_t waiting(uint32_t edge, unsigned color) {
        const auto found = senders.find(edge);
        return found == senders.end() ? 0 : found->second.waiting(color);
    }

    // Whether an edge has no room for a color.
    void set_backpressure(uint32_t edge, unsigned color, bool on) {
        if ((backpressure[edge] >> color & 1) == on) return;
        backpressure[edge] ^= 1u << color;
        if (!senders.contains(edge)) present(edge, at_rest(edge));
    }

    // Returns whether any sender changes in this cycle. One exists only while it has wavelets.
    bool drive() {
        bool changing = false;
        for (auto each = senders.begin(); each != senders.end();) {
            auto& [edge, sender] = *each;
            Link link = at_rest(edge);
            sender.drive(link);
            present(edge, link);
            if (sender.empty()) {
                each = senders.erase(each);
                continue;
            }
            const Link receiver = format.read(grid->shown(edges[edge].shown));
            changing |= !sender.settled(receiver);
            unsent -= sender.clock(receiver);
            ++each;
        }
        return changing;
    }

    // A tile that is sending a wavelet is not asleep, so only those that are due need a look.
    size_t receive() {
        const size_t before = departures.size();
        for (Due due : grid->due) {
            for (uint32_t edge = firsts[due.group]; edge < firsts[due.group + 1]; edge++) {
                const Chunk* face = grid->shown(edges[edge].shown);
                if (format.is_valid(face)) departures.push_back({format.read(face).wavelet, edge});
            }
        }
        return departures.size() - before;
    }

    std::vector<Departure> departures;
    size_t unsent = 0;

private:
    Link at_rest(uint32_t edge) const {
        const uint64_t room = ~uint64_t(backpressure[edge]);
        return {.room1 = room, .room2 = room};
    }

    void present(uint32_t edge, const Link& link) {
        grid->present(edges[edge].given, format.chunks, format.write(link).chunks,
                      edges[edge].seat);
    }

    Grid* grid;
    Array<Edge> edges;
    LinkFormat format;
    std::vector<uint32_t> backpressure;  // a bit for each color
    std::vector<uint32_t> firsts;        // of each group's edges
    std::map<uint32_t, Sender> senders;
};
