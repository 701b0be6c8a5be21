import pytest

from tests.cosim.rtl.fake_tools import add_icarus, add_program, add_verilator, bare_path
from waferlab.cosim.rtl import conda, find_simulator
from waferlab.firmware.errors import InputError


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    return bare_path(tmp_path, monkeypatch)


@pytest.fixture(autouse=True)
def installs(monkeypatch):
    """Stands in for the download, and lists what was asked for."""
    specs = []

    async def install(spec, folder):
        specs.append(spec)
        add_program(folder / "bin", "iverilog", "echo Icarus Verilog version 13.0")
        add_program(folder / "bin", "vvp", "echo runtime")

    monkeypatch.setattr(conda, "_install", install)
    return specs


def test_a_new_enough_verilator_on_path_is_used(path, installs):
    add_verilator(path, "5.036")
    found = find_simulator()
    assert (found.name, found.version, found.program) == ("verilator", "5.036", path / "verilator")
    assert not installs


def test_builds_are_keyed_by_the_versions_of_verilator_and_its_compiler(path):
    identities = set()
    for verilator, compiler in (("5.040", "14"), ("5.042", "14"), ("5.042", "15")):
        add_verilator(path, verilator)
        add_program(path, "my-c++", f"echo {compiler}")
        identities.add(find_simulator().identity)
    assert len(identities) == 3


@pytest.mark.parametrize(
    ("program", "script", "reason"),
    [
        ("verilator", None, "there is no verilator on PATH"),
        ("verilator", "echo Verilator 5.006", "is version 5.006, older than 5.036"),
        ("verilator", "exit 1", "does not run"),
        ("verilator", "echo hello", "does not give its version"),
        ("my-c++", None, r"lacks my-c\+\+"),
        ("make", None, "lacks make"),
    ],
)
def test_offline_says_why_verilator_will_not_do(program, script, reason, path, monkeypatch):
    monkeypatch.setenv("WAFERLAB_OFFLINE", "1")
    add_verilator(path)
    (path / program).unlink()
    if script:
        add_program(path, program, script)
    with pytest.raises(InputError, match=f"{reason}, and WAFERLAB_OFFLINE"):
        find_simulator()


def test_sim_chooses_icarus(path, monkeypatch):
    add_icarus(path)
    monkeypatch.setenv("SIM", "Icarus")
    assert find_simulator().version == "12.0"


def test_an_unknown_simulator_is_refused(monkeypatch):
    monkeypatch.setenv("SIM", "questa")
    with pytest.raises(InputError, match="verilator or icarus, not 'questa'"):
        find_simulator()


def test_one_too_old_is_replaced_once_and_then_works_offline(path, installs, monkeypatch, capsys):
    add_icarus(path, "10.3")
    assert find_simulator("icarus").version == "13.0"
    output = capsys.readouterr()
    assert "older than 11.0, so conda-forge's goes into" in output.err
    assert output.out == ""
    monkeypatch.setenv("WAFERLAB_OFFLINE", "1")
    assert find_simulator("icarus").version == "13.0"
    assert installs == ["iverilog >=11.0"]


def test_a_failed_download_is_explained_and_tried_again(monkeypatch):
    async def fail(spec, folder):
        add_program(folder / "bin", "iverilog", "exit 1")
        raise OSError("no route")

    with monkeypatch.context() as broken:
        broken.setattr(conda, "_install", fail)
        with pytest.raises(InputError, match=r"could not install iverilog.*no route"):
            find_simulator("icarus")
    assert find_simulator("icarus").version == "13.0"


def test_verilator_is_not_installed_where_make_cannot_use_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WAFERLAB_CACHE", str(tmp_path / "my cache"))
    with pytest.raises(InputError, match="has a space"):
        find_simulator()
