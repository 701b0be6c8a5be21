// The C interface that library.py loads. Arrays of tiles are (x, y) pairs within this grid's rows.

#include "mesh.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

enum Error : uint32_t { NONE, NO_MEMORY, CHANGED_IN_SLEEP, NO_REPLY };

struct Outcome {
    uint32_t error, x, y, variable;
};

static Outcome attempt(Mesh* mesh, auto&& action) {
    auto at = [&](Error error, size_t place, uint32_t variable) {
        return Outcome{error, mesh->grid.x_of(place), mesh->grid.y_of(place), variable};
    };
    try {
        action();
        return {NONE};
    } catch (const std::bad_alloc&) {
        return {NO_MEMORY};
    } catch (const SleepViolation& found) {
        return at(CHANGED_IN_SLEEP, found.place, found.variable);
    } catch (const Mesh::NoReply& found) {
        return at(NO_REPLY, found.place, 0);
    }
}

// Gives the size of a vector in bytes. With somewhere to put them, it also empties the vector.
static size_t drain(auto& items, void* into) {
    const size_t size = items.size() * sizeof items[0];
    if (into) {
        std::memcpy(into, items.data(), size);
        items.clear();
    }
    return size;
}

EXPORT size_t bytes_per_tile() { return Grid::BYTES_PER_TILE; }
EXPORT size_t bytes_per_page() { return PAGE_BYTES; }
EXPORT size_t bytes_per_face() { return sizeof(Face); }

EXPORT size_t bytes_of_state() { return sizeof(Cell); }
EXPORT size_t state_offset(size_t variable) { return STATE[variable].first; }

EXPORT Outcome mesh_open(Mesh** mesh, const Settings* settings) {
    return attempt(nullptr, [&] { *mesh = new Mesh(*settings); });
}

EXPORT void mesh_close(Mesh* mesh) { delete mesh; }

EXPORT Outcome mesh_send(Mesh* mesh, size_t x, size_t y, size_t side, size_t color,
                         const uint64_t* wavelets, size_t count) {
    return attempt(mesh, [&] { mesh->send(x, y, side, color, wavelets, count); });
}

EXPORT Outcome mesh_advance(Mesh* mesh, size_t time, size_t hold, size_t cycles, size_t work,
                            size_t wavelets, Progress* progress) {
    return attempt(mesh, [&] { *progress = mesh->advance(time, hold, cycles, work, wavelets); });
}

EXPORT void mesh_waiting(Mesh* mesh, size_t color, int64_t* counts) {
    const Grid& grid = mesh->grid;
    for (unsigned y = grid.first_row; grid.has_row(y); y++) *counts++ = mesh->waiting(y, color);
}

EXPORT void mesh_set_backpressure(Mesh* mesh, const uint8_t* rows) {
    const Grid& grid = mesh->grid;
    for (unsigned y = grid.first_row; grid.has_row(y); y++) mesh->set_backpressure(y, *rows++);
}

EXPORT void mesh_seek_repeat(Mesh* mesh, size_t cycles, const uint32_t* ignored, size_t count) {
    mesh->recurrence.ignore(ignored, count);
    mesh->recurrence.seek(cycles);
}

EXPORT size_t mesh_repeats(Mesh* mesh) { return mesh->recurrence.found(); }

// `bits` is as in `Watchpoints`.
EXPORT Outcome mesh_set_watchpoints(Mesh* mesh, const uint32_t (*tiles)[2], size_t count,
                                    const uint8_t* bits, size_t size) {
    return attempt(mesh, [&] {
        Watchpoints& added = mesh->watchpoints.emplace_back(std::vector(bits, bits + size), 8 * size,
                                                            &mesh->watchpoint_hits);
        added.bits.resize(size + sizeof(uint64_t));
        for (size_t at = 0; at < count; at++) {
            const size_t place = mesh->grid.place(tiles[at][0], tiles[at][1]);
            mesh->grid.tile(place).monitor.watchpoints = &added;
        }
    });
}

// Gives their number. With somewhere to put them, it gives each one's x, y, pc and address.
EXPORT size_t mesh_watchpoint_hits(Mesh* mesh, uint16_t* into) {
    Grid& grid = mesh->grid;
    for (uint16_t y = grid.first_row; into && grid.has_row(y); y++) {
        for (uint16_t x = 0; x < grid.width; x++) {
            for (auto [pc, address] : grid.tile(grid.place(x, y)).monitor.hits) {
                for (uint16_t each : {x, y, pc, address}) *into++ = each;
            }
        }
    }
    return mesh->watchpoint_hits;
}

// For each tile, the fields of backend.py's POSITION.
EXPORT void mesh_positions(Mesh* mesh, uint16_t* into) {
    Grid& grid = mesh->grid;
    for (unsigned y = grid.first_row; grid.has_row(y); y++) {
        for (unsigned x = 0; x < grid.width; x++) {
            Tile& tile = grid.tile(grid.place(x, y));
            *into++ = tile.monitor.pc;
            *into++ = tile.monitor.thread_pc();
            *into++ = tile.monitor.working;
            *into++ = tile.cell().busy;
        }
    }
}

EXPORT size_t mesh_departures(Mesh* mesh, void* into) { return drain(mesh->departures, into); }
EXPORT size_t mesh_traces(Mesh* mesh, void* into) { return drain(mesh->traces, into); }

// `wanted` has a byte for each tile of this grid's rows.
EXPORT void mesh_trace_only(Mesh* mesh, const uint8_t* wanted) {
    const Grid& grid = mesh->grid;
    mesh->untraced.assign(grid.place(grid.width, grid.first_row + grid.rows), false);
    for (unsigned y = grid.first_row; grid.has_row(y); y++) {
        for (unsigned x = 0; x < grid.width; x++) mesh->untraced[grid.place(x, y)] = !*wanted++;
    }
}

EXPORT void mesh_states(Mesh* mesh, const uint32_t (*tiles)[2], size_t count, uint8_t* into) {
    for (size_t at = 0; at < count; at++, into += sizeof(Cell)) {
        const size_t place = mesh->grid.place(tiles[at][0], tiles[at][1]);
        std::memcpy(into, mesh->grid.tile(place).bytes, sizeof(Cell));
    }
}

EXPORT size_t mesh_owned_bytes(Mesh* mesh) {
    Grid& grid = mesh->grid;
    size_t total = 0;
    for (unsigned y = grid.first_row; grid.has_row(y); y++) {
        for (unsigned x = 0; x < grid.width; x++) {
            total += grid.tile(grid.place(x, y)).memory.owned_bytes();
        }
    }
    return total;
}

// Data has `size` bytes for each tile of the rectangle, or only once if it is the `same` for all.
EXPORT Outcome mesh_poke(Mesh* mesh, size_t x, size_t y, size_t columns, size_t rows,
                         size_t address, const uint8_t* data, size_t size, size_t same) {
    return attempt(mesh, [&] {
        Memory<SRAM_BYTES>::Broadcast broadcast{mesh->shared_pages};
        for (size_t at = 0; at < rows * columns; at++) {
            Tile& tile = mesh->grid.tile(mesh->grid.place(x + at % columns, y + at / columns));
            tile.memory.write(address, same ? data : data + at * size, size,
                              same ? &broadcast : nullptr);
        }
    });
}

EXPORT void mesh_peek(Mesh* mesh, size_t x, size_t y, size_t columns, size_t rows, size_t address,
                      uint8_t* data, size_t size) {
    for (size_t at = 0; at < rows * columns; at++) {
        Tile& tile = mesh->grid.tile(mesh->grid.place(x + at % columns, y + at / columns));
        tile.memory.read(address, data + at * size, size);
    }
}

// The first tile is given the commands, and the others take its state.
EXPORT Outcome mesh_boot(Mesh* mesh, size_t time, const uint32_t (*tiles)[2], size_t count,
                         const uint64_t* commands, size_t words) {
    return attempt(mesh, [&] {
        Grid& grid = mesh->grid;
        const size_t first = grid.place(tiles[0][0], tiles[0][1]);
        mesh->transact(first, time, commands, words, nullptr, 0);
        for (size_t at = 0; at < count; at++) {
            const size_t place = grid.place(tiles[at][0], tiles[at][1]);
            if (place != first) grid.tile(place).copy_state(grid.tile(first));
            grid.refresh(place);
        }
    });
}

EXPORT Outcome mesh_ask(Mesh* mesh, size_t time, const uint32_t (*tiles)[2], size_t count,
                        const uint64_t* commands, size_t words, uint16_t* values, size_t replies) {
    return attempt(mesh, [&] {
        Grid& grid = mesh->grid;
        const auto place = [&](size_t at) { return grid.place(tiles[at][0], tiles[at][1]); };
        grid.team.share(count, [&](unsigned, size_t first, size_t end) {
            for (size_t at = first; at < end; at++) {
                mesh->transact(place(at), time, commands, words, values + at * replies, replies);
            }
        });
        for (size_t at = 0; at < count; at++) grid.refresh(place(at));
    });
}

// What the grid's first or last row shows to the north or the south, and what it is shown from there.
static size_t border_place(const Grid& grid, size_t side, unsigned x) {
    return grid.place(x, side == NORTH ? grid.first_row : grid.first_row + grid.rows - 1);
}

EXPORT void mesh_get_border(Mesh* mesh, size_t side, Face* faces) {
    for (unsigned x = 0; x < mesh->grid.width; x++) {
        faces[x] = mesh->grid.shown(border_place(mesh->grid, side, x), side);
    }
}

EXPORT void mesh_set_border(Mesh* mesh, size_t side, const Face* faces) {
    for (unsigned x = 0; x < mesh->grid.width; x++) {
        mesh->grid.present(border_place(mesh->grid, side, x), side, faces[x]);
    }
}
