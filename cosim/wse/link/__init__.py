"""The host's end of the fabric. It deals in addresses, bytes and words, and knows no symbols.

These are the lower layers of the path that `host` describes. Each calls only those below it.

    backdoor     copies straight to and from the SRAM of a sleeping mesh, a rectangle at a time
    frontdoor    copies that cross the fabric as packets, and take the cycles that they must
    host_ports   reads and writes of registers and memory, as packets, by the quickest way
    link         gives words to the rows, lets time pass, and files the replies in an `inbox`
    channels     the I/O channels, which decide when words reach a row

`packets`, `rectangles` and `transfer` only compute or hold data, and call none of these.
"""
