"""What commands write. An output replaces no file but one that waferlab wrote, unchanged since.

Such a file is known by its digest, which is noted twice. The note on the file itself outlasts a
container's home folder. The note in the user's state folder outlasts a copy of the project, and
serves on file systems that keep no extended attributes.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import platformdirs

from waferlab.firmware.errors import InputError
from waferlab.firmware.files import check_writable, digest, is_device, replacing

# For a format that tells by itself who wrote it: whether these contents are waferlab's.
Recogniser = Callable[[bytes], bool]

_ATTRIBUTE = "user.waferlab.sha256"


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[Path | None] = (),
    recognised: Recogniser | None = None,
) -> None:
    """Refuse now, before any work, outputs that cannot be written or would lose a file."""
    paths = [path for path in outputs if path]
    for path in paths:
        check_writable(path)
    files = [path for path in paths if not is_device(path)]
    read = {_identity(path): path for path in inputs if path}
    written: dict[object, Path] = {}
    for path in files:
        identity = _identity(path)
        if identity in read:
            raise InputError(f"{path} is the input {read[identity]}: choose another output")
        if identity in written:
            raise InputError(
                f"{written[identity]} and {path} are one file: each output needs a file of its own"
            )
        written[identity] = path
    if theirs := [str(path) for path in files if not may_replace(path, recognised)]:
        them = "it" if len(theirs) == 1 else "them"
        raise InputError(
            f"this would replace {', '.join(theirs)}, whose contents waferlab did not write: "
            f"move or delete {them}, or choose another output"
        )


def may_replace(path: Path, recognised: Recogniser | None = None) -> bool:
    """Whether nothing of the user's would be lost."""
    if not path.is_file():
        return not path.is_dir()
    if not path.stat().st_size:
        return True
    if recognised:
        return recognised(path.read_bytes())
    contents = digest(path)
    with suppress(OSError):
        if os.getxattr(path, _ATTRIBUTE) == contents.encode():
            return True
    return os.path.exists(_note(contents))  # noqa: PTH110 (Path.exists raises if access is denied)


def free_name(path: Path, recognised: Recogniser) -> Path:
    """For a file that nobody asked for: `path`, or if the user has that, one like `sim.1.log`."""
    names = (path.with_suffix(f".{number}{path.suffix}") if number else path for number in count())
    return next(name for name in names if may_replace(name, recognised))


@contextmanager
def writing_output(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if the block ends well."""
    with replacing(path) as partial:
        yield partial
        if not is_device(path):
            check_outputs([path])  # again, since a run can be long
            _remember(partial)


def save_output(path: Path, data: bytes) -> None:
    with writing_output(path) as partial:
        partial.write_bytes(data)


def save_outputs(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """All the files, or none if one of them would lose a file of the user's."""
    check_outputs(folder / name for name in files)
    for name, data in files.items():
        save_output(folder / name, data.encode() if isinstance(data, str) else data)


def _identity(path: Path) -> object:
    """The same for every name of a file, through links of either kind."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino


def _note(contents: str) -> Path:
    return platformdirs.user_state_path("waferlab") / "outputs" / contents


def _remember(path: Path) -> None:
    """Where neither note can be made, the file is still saved, and is then the user's to delete."""
    contents = digest(path)
    with suppress(OSError):
        os.setxattr(path, _ATTRIBUTE, contents.encode())
    with suppress(OSError):
        _note(contents).parent.mkdir(parents=True, exist_ok=True)
        _note(contents).touch()
