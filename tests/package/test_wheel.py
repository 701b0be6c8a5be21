import zipfile


def test_it_holds_every_file_of_the_four_floors_and_no_other(wheel, pytestconfig):
    root = pytestconfig.rootpath
    sources = {
        f"waferlab/{path.relative_to(root).as_posix()}"
        for floor in ("cosim", "firmware", "hdl", "tools")
        for path in (root / floor).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {"waferlab/hdl/__init__.pyi", "waferlab/cosim/rtl/verilator.mk"} <= sources
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources
