// What mesh.py calls, besides the engine's own functions.

#include "mesh.h"

// Gives the size of a vector in bytes. With somewhere to put them, it also empties the vector.
static size_t drain(auto& items, uint8_t* into) {
    const size_t size = items.size() * sizeof items[0];
    if (into) {
        std::memcpy(into, items.data(), size);
        items.clear();
    }
    return size;
}

EXPORT Failure mesh_open(Mesh** mesh, Grid* grid, const Settings* settings) {
    return attempt([&] { *mesh = new Mesh(*grid, *settings); });
}

EXPORT void mesh_close(Mesh* mesh) { delete mesh; }

EXPORT Failure mesh_send(Mesh* mesh, size_t edge, size_t color, const uint64_t* wavelets,
                         size_t count) {
    return attempt([&] { mesh->edges.send(edge, color, {wavelets, count}); });
}

EXPORT Failure mesh_advance(Mesh* mesh, size_t time, size_t hold, size_t cycles, size_t work,
                            size_t wavelets, Progress* progress) {
    return attempt([&] { *progress = mesh->advance(time, hold, cycles, work, wavelets); });
}

EXPORT void mesh_sample_next(Mesh* mesh, const uint32_t* seats, size_t count, uint16_t* into) {
    mesh->sampled = {seats, count};
    mesh->samples = into;
}

EXPORT Failure mesh_waiting(Mesh* mesh, size_t color, const uint32_t* edges, size_t count,
                            int64_t* into) {
    return attempt([&] {
        for (size_t at = 0; at < count; at++) into[at] = mesh->edges.waiting(edges[at], color);
    });
}

EXPORT void mesh_set_backpressure(Mesh* mesh, size_t color, const uint32_t* edges, size_t count,
                                  const uint8_t* on) {
    for (size_t at = 0; at < count; at++) mesh->edges.set_backpressure(edges[at], color, on[at]);
}

EXPORT Failure mesh_seek_repeat(Mesh* mesh, size_t cycles, const uint32_t* ignored, size_t count) {
    return attempt([&] { mesh->recurrence.seek(cycles, {ignored, count}); });
}

EXPORT size_t mesh_repeats(Mesh* mesh) { return mesh->recurrence.found(); }

EXPORT Failure mesh_set_watchpoints(Mesh* mesh, const uint32_t* seats, size_t count,
                                    const uint8_t* bits, size_t size) {
    return attempt([&] { mesh->watchpoints.set(mesh->grid, {seats, count}, {bits, size}); });
}

// Gives their number, and the hits themselves if there is somewhere to put them.
EXPORT size_t mesh_watchpoint_hits(Mesh* mesh, WatchpointHit* into) {
    if (into) {
        for (const auto& hits : mesh->watchpoints.hits) into = std::ranges::copy(hits, into).out;
    }
    return mesh->watchpoints.hit_count;
}

EXPORT void mesh_busy(Mesh* mesh, const uint32_t* seats, size_t count, uint8_t* into) {
    for (uint32_t seat : std::span(seats, count)) {
        *into++ = mesh->grid.groups[seat / LANES].busy >> seat % LANES & 1;
    }
}

EXPORT size_t mesh_departures(Mesh* mesh, uint8_t* into) {
    return drain(mesh->edges.departures, into);
}

EXPORT size_t mesh_traces(Mesh* mesh, uint8_t* into) {
    size_t size = 0;
    for (auto& records : mesh->traces) size += drain(records, into ? into + size : into);
    return size;
}

EXPORT Failure mesh_leave_untraced(Mesh* mesh, const uint32_t* seats, size_t count) {
    return attempt([&] {
        mesh->untraced.assign(mesh->grid.groups.size(), 0);
        for (uint32_t seat : std::span(seats, count)) {
            mesh->untraced[seat / LANES] |= 1u << seat % LANES;
        }
    });
}

EXPORT Failure mesh_ask(Mesh* mesh, size_t time, const uint32_t* seats, size_t count,
                        const uint64_t* commands, size_t words, uint16_t* values, size_t replies) {
    return attempt([&] {
        Grid& grid = mesh->grid;
        visit_seats(grid, {seats, count}, [&](Visit& own, Lanes lanes, const uint32_t* positions) {
            const auto values_of = [&](int lane) { return values + positions[lane] * replies; };
            mesh->transact(own, lanes, time, {commands, words}, values_of, replies);
        });
        visit_seats(grid, {seats, count},
                    [&](Visit& own, Lanes lanes, const uint32_t*) { grid.refresh(own, lanes); });
    });
}

struct SavedMesh {
    Edges edges;
    Watchpoints watchpoints;
};

EXPORT Failure mesh_save(SavedMesh** saved, Mesh* mesh) {
    return attempt([&] { *saved = new SavedMesh{mesh->edges, mesh->watchpoints}; });
}

EXPORT Failure mesh_restore(Mesh* mesh, const SavedMesh* saved) {
    return attempt([&] {
        mesh->edges = saved->edges;
        mesh->watchpoints = saved->watchpoints;
        mesh->recurrence.give_up();
    });
}

EXPORT void mesh_forget(SavedMesh* saved) { delete saved; }
