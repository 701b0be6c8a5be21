"""Follows a page of the manual as its reader would.

| a block that is fenced as | is |
|---|---|
| a language, with `title="FILE"` | saved as that file |
| `diff`, with `title="FILE"` | made as one edit of that file |
| `console` | commands after `$ `, each with what it prints. There, `...` stands for any text |
"""

import doctest
import os
import re
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# These lines come only when something is built, or when the machine is slow.
PROGRESS = re.compile(r"^(waferlab: .*|running: .*|.* \([\d,]+ s\))\n", re.MULTILINE)


def follow(page, folder, **variables):
    """Do all that the page says, in `folder`. Return how many commands ran."""
    ran = 0
    for language, name, text in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if language == "console":
            for command, shown in COMMAND.findall(text):
                run(command, shown, folder, variables)
                ran += 1
        elif language == "diff":
            edit(folder / name, text)
        elif name:
            (folder / name).write_text(text, encoding="utf-8")
    return ran


def edit(path, diff):
    lines = diff.splitlines()
    old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] != sign) for sign in "+-")
    text = path.read_text(encoding="utf-8")
    assert text.count(old) == 1, f"{path.name} should have these lines once:\n{old}"
    path.write_text(text.replace(old, new), encoding="utf-8")


def run(command, shown, folder, variables):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    result = subprocess.run(
        ["sh", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "COLUMNS": "100"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    printed = PROGRESS.sub("", result.stdout)
    matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    assert matches, f"$ {command}\nthe page shows:\n{shown}\nbut it printed:\n{printed}"
    fails = any(line.startswith("error: ") for line in shown.splitlines())
    assert result.returncode == (1 if fails else 0), f"$ {command}\n{printed}"
