"""Fixtures for tests on a real kernel. Outside a guest, only workloads that a test started are traced."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import (IN_GUEST, KERNTOP, LINUX_5_10, REAL_TIME, RELEASE, UNAVAILABLE, WORKLOAD, Program, eventually, inside,
                     shell, skip_without_tabs)

# The files and folders whose tests all have a marker.
MARKED = {
    "culprits": ["blame", "waits", "userspace"],
    "services": ["net", "network", "resources", "runtimes"],
    "answers": ["blame", "waits", "userspace", "test_faults.py", "test_io.py", "test_locks.py", "test_memory.py", "test_sched.py",
                "test_why.py"],
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        place = item.path.relative_to(Path(__file__).parent).parts[0]
        for marker in (marker for marker, places in MARKED.items() if place in places):
            item.add_marker(marker)
    unwanted = ["native_only" if IN_GUEST else "guest_only"] + ([] if RELEASE else ["release"])
    unwanted += ["not_on_5_10"] if LINUX_5_10 else []
    unwanted += ["not_on_real_time"] if REAL_TIME else []
    unwanted += ["x86_only"] if os.uname().machine != "x86_64" else []
    elsewhere = [item for item in items if any(map(item.get_closest_marker, unwanted))]
    config.hook.pytest_deselected(items=elsewhere)
    items[:] = [item for item in items if item not in elsewhere]


@pytest.fixture(scope="session")
def needs():
    """Skips a test where this kernel lacks the means. In a guest, that is a failure."""
    def check(present, what):
        if not present:
            (pytest.fail if IN_GUEST else pytest.skip)(f"this kernel lacks {what}")
    return check


@pytest.fixture(scope="session", autouse=True)
def tracing_works():
    if not IN_GUEST:
        check = subprocess.run([KERNTOP, "--check"], capture_output=True, text=True)
        # A program that this kernel cannot make sense of is kerntop's fault, and no reason to skip.
        faulty = [line for line in check.stdout.splitlines() if "the BPF program" in line or "KERNTOP_DEBUG" in line]
        assert not faulty
        UNAVAILABLE.update(re.findall(r"^(\w+) +unavailable: (.*)", check.stdout, re.MULTILINE))


@pytest.fixture(scope="module", autouse=True)
def empty_kernel_log():
    """What earlier tests had killed or broken would be among the findings."""
    if IN_GUEST:
        shell("dmesg --clear")


@pytest.fixture
def programs(cgroups):
    started = []

    def start(*command):
        started.append(Program(command))
        return started[-1]
    yield start
    for program in started:
        program.process.kill()
    for program in started:
        program.kill()


@pytest.fixture
def workload(programs):
    """Starts a workload, and waits until it is ready."""
    def start(*arguments, cgroup=None, prefix=()):
        program = programs(*inside(cgroup), *prefix, WORKLOAD, *arguments)
        program.next()
        return program
    return start


@pytest.fixture
def watch(programs):
    """Starts kerntop, and waits for its first frame."""
    def start(*arguments, delay=0.3, prefix=()):
        skip_without_tabs(arguments)
        program = programs(*prefix, KERNTOP, "--format", "json", "-d", delay, *arguments)
        program.next()
        return program
    return start


@pytest.fixture
def holder(workload, needs, tmp_path):
    """A process that holds the inode lock of `holder.path` from one go() to the next."""
    needs(Path("/proc/sys/vm/unprivileged_userfaultfd").exists(), "userfaultfd")
    program = workload("hold", tmp_path / "locked")
    program.path = tmp_path / "locked"
    return program


def is_emptied(cgroup):
    shell(f"xargs -r kill -9 <{cgroup}/cgroup.procs 2>/dev/null || true")
    return "populated 0" in (cgroup / "cgroup.events").read_text()


@pytest.fixture
def cgroups():
    """Makes a cgroup v2 group with settings such as cpu_max="1000 10000", and returns its folder."""
    made = []

    def make(name, **settings):
        folder = Path("/sys/fs/cgroup") / name
        (folder.parent / "cgroup.subtree_control").write_text("+cpu +memory")
        folder.mkdir()
        made.append(folder)
        for setting, value in settings.items():
            (folder / setting.replace("_", ".")).write_text(str(value))
        return folder
    yield make
    for folder in reversed(made):
        eventually(lambda: is_emptied(folder))
        folder.rmdir()


@pytest.fixture
def undo():
    """Runs a script now, and another when the test is over."""
    scripts = []

    def change(script, undoing):
        output = shell(script)
        scripts.append(undoing)
        return output
    yield change
    for script in reversed(scripts):
        shell(script)
