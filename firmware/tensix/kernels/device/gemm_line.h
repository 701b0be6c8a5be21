// A row or a column of workers that need the same tiles. One reads them, and multicasts them.
#pragma once

#include "api/dataflow/dataflow_api.h"

template <uint32_t cb, uint32_t workers, uint32_t first_semaphore>
class Line {
public:
    // Gives every worker's buffer the block of tiles that starts at `first`.
    void share(const auto& matrix, uint32_t first, uint32_t rows, uint32_t columns, uint32_t pitch) {
        cb_reserve_back(cb, rows * columns);
        const uint32_t block = get_write_ptr(cb);
        if (is_sender) {
            uint32_t end = block;
            for (uint32_t row = 0; row < rows; row++) {
                for (uint32_t column = 0; column < columns; column++, end += get_tile_size(cb)) {
                    noc_async_read_page(first + row * pitch + column, matrix, end, 0, read_noc);
                }
            }
            noc_async_read_barrier(read_noc);
            if (workers > 1) send(block, end - block);
        } else {
            receive();
        }
        cb_push_back(cb, rows * columns);
    }

private:
    // DRAM's answers spread over more links on NoC 0.
    static constexpr uint8_t read_noc = 0, send_noc = 1;

    static volatile uint32_t* word(uint32_t address) {
        return reinterpret_cast<volatile uint32_t*>(address);
    }

    // NoC 1 runs the other way, so the last worker is the rectangle's start.
    uint64_t everyone(uint32_t address) const {
        return get_noc_multicast_addr(last_x, last_y, first_x, first_y, address, send_noc);
    }

    void send(uint32_t block, uint32_t bytes) {
        noc_semaphore_wait(word(ready), workers - 1);
        noc_semaphore_set(word(ready), 0);
        noc_async_write_multicast(block, everyone(block), bytes, workers - 1, false, send_noc);
        noc_semaphore_set(word(sent), 1);
        noc_semaphore_set_multicast(sent, everyone(sent), workers - 1, false, send_noc);
        noc_async_writes_flushed(send_noc);
    }

    void receive() {
        noc_semaphore_set(word(sent), 0);
        noc_semaphore_inc(get_noc_addr(sender_x, sender_y, ready, send_noc), 1, send_noc);
        noc_semaphore_wait(word(sent), 1);
    }

    const uint32_t is_sender = get_arg_val<uint32_t>(2);
    const uint32_t first_x = get_arg_val<uint32_t>(3), first_y = get_arg_val<uint32_t>(4);
    const uint32_t last_x = get_arg_val<uint32_t>(5), last_y = get_arg_val<uint32_t>(6);
    const uint32_t sender_x = get_arg_val<uint32_t>(7), sender_y = get_arg_val<uint32_t>(8);
    const uint32_t ready = get_semaphore(first_semaphore);
    const uint32_t sent = get_semaphore(first_semaphore + 1);
};
