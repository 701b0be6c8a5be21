"""The log in which a core leaves what `DPRINT` is given, for the host to turn into text.

It is a count of all the records so far, and then a ring of them. A record is two words: a `Record`
and a value. A core waits in `host` each time that the ring is full.
"""

import enum

SYMBOL = "waferlab_print_log"


class Record(enum.IntEnum):
    FORMAT = 0  # the values up to END fill the fields of the first of them
    END = 1
    TEXT = 2  # the address of a constant string
    LETTER = 3  # of a text that may change, which ends with zero
    CHARACTER = 4
    BOOLEAN = 5
    SIGNED = 6
    UNSIGNED = 7
    FLOAT = 8
    DOUBLE = 9
    POINTER = 10
    HIGH = 11  # the upper word of the next value
    GROUP = 12  # the records up to the next END make one value
    BASE = 13  # this and the rest set how a stream shows numbers
    WIDTH = 14
    PRECISION = 15
    FIXED = 16
