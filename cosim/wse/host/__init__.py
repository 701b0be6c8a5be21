"""The host: it loads a program, copies arrays, launches functions and waits for them.

An array goes one way down to the tile. Each layer hands a plainer thing to the next, and none calls
back into a layer above it. A read takes the same path, with an empty buffer that the last fills.

    layer                   its job                                 what it hands on
    sdk.runtime             checks a memcpy, and shapes its tensor  an export, [h, w, l] elements
    sdk.commands            waits its turn, follows the pointer     addresses, the elements
    device                  blocks, and logs the call for `races`   the same, to a coroutine
    host.host               has `transfers` resolve the call, and   a Transfer: bytes, addresses
                            lets the program finish first           and masks of PEs
    host.copies             picks the way in, and counts its time   bytes, to one of these:
      link.backdoor         cuts the PEs into rectangles            bytes, to the back end's `poke`
      link.frontdoor        makes packets, for a timed copy         words for each row
      link.host_ports       makes packets, for an untimed copy      words for each row
    link.link               sends them, and lets time pass          words for an edge and a color
    link.channels           shares the I/O channels among the rows  words, to the back end's `send`

A timed copy has `frontdoor` count its words even if it then goes by the backdoor, since the count
gives its cycles. The only calls upwards are to show a warning or progress, and to a user's watcher
(see `Device.watch`), whose own copies start at the top.

Beside `copies` stand `loading`, `launches` and `streams`. `waits` runs the mesh until one of the
`goals` is met. `read_races` and `races` look for results that depend on timing.
"""
