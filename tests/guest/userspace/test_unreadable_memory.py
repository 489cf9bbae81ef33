"""Whoever cannot read a process's memory cannot see its locks, and must not give an all-clear."""
import os
import resource
import shutil

import pytest

from harness import KERNTOP, LINUX_5_10, NOBODY, inside
from user_support import USER_WORKLOAD, Stage

TABS = ["why", "stuck", "blame"]


def test_without_the_right_to_read_memory_each_tab_says_so():
    with Stage() as stage:
        pid = stage.start(USER_WORKLOAD, "ledger", 1).pid
        rights = ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
        # Before Linux 5.11, BPF maps count as locked memory.
        room = ["prlimit", "--memlock=unlimited"] if LINUX_5_10 else []
        kerntop = stage.start(*room, *NOBODY, *rights, shutil.copy(KERNTOP, stage.folder), "--format", "json", "-d", 0.3,
                              "-t", ",".join(TABS), "-p", pid)
        kerntop.until(lambda frame: "CAP_SYS_PTRACE" in str(frame["blind"]))
        for _ in range(6):
            frame = kerntop.next()
            assert all("CAP_SYS_PTRACE" in frame["tabs"][tab]["reason"] for tab in TABS)
            assert not frame["headline"].startswith("Nothing is stalled")


def test_with_no_descriptor_to_spare_each_tab_says_so(watch):
    with Stage() as stage:
        pid = stage.start(USER_WORKLOAD, "ledger", 1).pid
        kerntop = watch("-t", ",".join(TABS), "-p", pid)
        kerntop.until(lambda frame: "shop::ledger_lock" in str(frame))
        # One is left, and it takes two to talk to a helper.
        used = set(map(int, os.listdir(f"/proc/{kerntop.pid}/fd")))
        limit = [fd for fd in range(max(used) + 3) if fd not in used][1]
        resource.prlimit(kerntop.pid, resource.RLIMIT_NOFILE, (limit, limit))
        kerntop.until(lambda frame: all(frame["tabs"][tab]["state"] != "ok" for tab in TABS))
        # With none at all, the frames still come.
        resource.prlimit(kerntop.pid, resource.RLIMIT_NOFILE, (8, limit))
        kerntop.catch_up()
        assert not any(kerntop.next()["headline"].startswith("Nothing is stalled") for _ in range(5))


@pytest.mark.guest_only
@pytest.mark.sweep
@pytest.mark.parametrize("spare", [0, 1, 2])
def test_with_few_pids_to_spare_the_mutex_is_seen_or_said_to_be_unseen(cgroups, undo, watch, spare):
    group = cgroups("scarce")
    undo(f"echo +pids >{group.parent}/cgroup.subtree_control", "true")
    kerntop = watch("-t", ",".join(TABS), "--no-commands", prefix=inside(group))
    (group / "pids.max").write_text(str(int((group / "pids.current").read_text()) + spare))
    with Stage() as stage:
        pid = stage.start(USER_WORKLOAD, "ledger", 1).pid
        kerntop.until(lambda frame: any(finding["culprit"].get("pid") == pid for finding in frame["findings"])
                      or all(f"locks inside process {pid}" in frame["tabs"][tab].get("reason", "") for tab in TABS))
