import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def test_every_dependency_has_a_pin_that_pyproject_allows(pytestconfig):
    root = pytestconfig.rootpath
    lines = (root / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    settings = tomllib.loads((root / "pyproject.toml").read_text())
    project = settings["project"]
    lists = *project["optional-dependencies"].values(), *settings["dependency-groups"].values()
    wanted = [Requirement(each) for listed in (project["dependencies"], *lists) for each in listed]

    def is_pinned(each):
        found = [pin for pin in pins if pin.name == canonicalize_name(each.name)]
        versions = [str(pin.specifier).removeprefix("==") for pin in found]
        return versions and all(version in each.specifier for version in versions)

    unpinned = [each.name for each in wanted if each.name != "waferlab" and not is_pinned(each)]
    assert not unpinned, "run `nox -s constraints`"
