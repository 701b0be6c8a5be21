from tests.docs.pages import follow


def test_the_sparse_layer_is_trained_saved_and_read_back(tmp_path):
    assert follow("docs/reference/cstorch-optimizers.md", tmp_path) == 1
