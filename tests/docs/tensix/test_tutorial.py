"""The tutorial's files and commands are taken from its page, and print what the page shows."""

import pytest

from tests.docs.pages import follow


@pytest.mark.slow
def test_from_an_add_to_a_multicast_matmul(tmp_path):
    assert follow("docs/tensix/tutorial.md", tmp_path) == 5
