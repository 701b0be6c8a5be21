import numpy as np
import pytest

from waferlab.cosim.wse.sdk.sdk_utils import calculate_cycles, input_array_to_u32, memcpy_view
from waferlab.firmware import InputError


def test_a_view_reads_and_writes_the_low_bits_of_each_word():
    words = np.full((2, 2), 0x11223344, np.uint32)
    assert memcpy_view(words, np.uint8).tolist() == [[0x44] * 2] * 2
    memcpy_view(words, np.dtype(np.float16))[1] = 1
    assert words.tolist() == [[0x11223344] * 2, [0x11223C00] * 2]
    assert memcpy_view(words[:, 0], np.int32).tolist() == [0x11223344, 0x11223C00]


@pytest.mark.parametrize(
    ("array", "sentinel", "expected"),
    [
        (np.int16([-1, 2, 3]), None, [0xFFFF, 2, 3]),
        (np.int16([-1, 2, 3]), 0, [0xFFFF, 2, 3]),
        (np.float16([[1, 0], [0, 2]]), 1, [0x3C00, 0x10000, 0, 0x14000]),
        (np.float32([1, 1]), 1, [0x3F800000] * 2),
    ],
)
def test_elements_become_words(array, sentinel, expected):
    words = input_array_to_u32(array, sentinel, 2)
    assert (words.dtype, words.tolist()) == (np.uint32, expected)


def test_cycles_use_all_48_bits():
    stamps = np.uint16([5, 1, 0, 4, 0, 1]).view(np.float32)
    assert calculate_cycles(stamps) == 2**32 + 4 - 65541


@pytest.mark.parametrize(
    ("function", "arguments"),
    [(memcpy_view, (np.int16,)), (input_array_to_u32, (1, 1)), (calculate_cycles, ())],
)
def test_64_bit_elements_are_refused(function, arguments):
    with pytest.raises(InputError, match="float64"):
        function(np.zeros(3), *arguments)
