import os
import shutil

import pytest

from waferlab.firmware import InputError
from waferlab.firmware.outputs import (
    check_outputs,
    free_name,
    save_output,
    save_outputs,
    writing_output,
)


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "out"


def test_an_output_replaces_itself_until_the_user_changes_it(out):
    out.touch()  # as mktemp leaves it
    save_output(out, b"first")
    save_output(out, b"second")
    out.write_bytes(b"edited")
    with pytest.raises(InputError, match="out, whose contents waferlab did not write"):
        save_output(out, b"third")
    assert out.read_bytes() == b"edited"


def test_an_output_is_known_in_a_copy_of_the_project(out):
    save_output(out, b"first")
    copy = shutil.copyfile(out, out.with_name("copy"))
    save_output(copy, b"second")
    assert copy.read_bytes() == b"second"


def test_an_output_is_known_without_a_home_to_write_to(out):
    out.with_name("state").touch()
    try:
        os.setxattr(out.with_name("state"), "user.test", b"")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    save_output(out, b"first")
    save_output(out, b"second")
    assert out.read_bytes() == b"second"


def test_a_file_that_appears_during_the_run_is_kept(out):
    with pytest.raises(InputError, match="did not write"), writing_output(out):
        out.write_bytes(b"mine")
    assert [each.read_bytes() for each in out.parent.iterdir()] == [b"mine"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_or_another_output_is_known_under_any_name(out, link):
    save_output(out, b"ours")
    link(out, other := out.with_name("other"))
    with pytest.raises(InputError, match="other is the input"):
        check_outputs([other], [out])
    with pytest.raises(InputError, match="other are one file"):
        check_outputs([out, other])


def test_a_link_in_a_circle_is_an_ordinary_error(out):
    out.symlink_to(out)
    with pytest.raises(OSError, match="symbolic links"):
        check_outputs([out])


def test_a_folder_gets_all_of_its_files_or_none(out):
    out.mkdir()
    (out / "b").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        save_outputs(out, {"a": "ours", "b": "ours"})
    assert [each.read_text() for each in out.iterdir()] == ["mine"]


def test_a_log_steps_aside_for_the_users_file(out):
    log, ours = out.with_name("sim.log"), lambda data: data.startswith(b"@")
    log.write_text("@1 ours")
    assert free_name(log, ours) == log
    log.write_text("mine")
    assert free_name(log, ours).name == "sim.1.log"
