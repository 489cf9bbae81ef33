"""Starts troubles, and picks their findings out of frames."""
import re
from pathlib import Path

import pytest

from harness import BUILD, frames_of, inside

TROUBLE = BUILD / "tests/guest/resources/trouble"


@pytest.fixture
def trouble(programs):
    """Starts one, and waits until it has begun."""
    def start(*arguments, cgroup=None, prefix=(), wait=True):
        program = programs(*inside(cgroup), *prefix, TROUBLE, *arguments)
        if wait:
            program.next()
        return program
    return start


def setting(undo, name, value):
    path = Path("/proc/sys") / name.replace(".", "/")
    undo(f"echo {value} >{path}", f"echo '{path.read_text().strip()}' >{path}")


def first_frame(*arguments):
    return frames_of("-n", 1, "-d", 2, *arguments)[0]


def matching(frame, kind, pattern):
    return [each for each in frame["findings"] if each["kind"] == kind and re.search(pattern, each["sentence"])]


def the(frame, kind, pattern, severity=None):
    """The one finding of that kind whose sentence has the pattern."""
    found = matching(frame, kind, pattern)
    told = "\n".join([f"{each['severity']} {each['kind']}: {each['sentence']}" for each in frame["findings"]] + frame["blind"])
    assert len(found) == 1 and severity in (None, found[0]["severity"]), f"no {severity} {kind} with {pattern} in:\n{told}"
    assert found[0]["confirm"]
    return found[0]


def size_in(text):
    """The first size in a sentence, in bytes."""
    number, unit = re.search(r"\b([\d.]+)([KMG])\b", text).groups()
    return float(number) * 1024 ** ("KMG".index(unit) + 1)
