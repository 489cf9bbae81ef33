"""Processes whose memory or files cannot be read without waiting for ever."""
import os
import signal
import subprocess

import pytest

from harness import PATIENCE, eventually, frames_of, rows, shell
from user_support import USER_WORKLOAD, Stage, clerk_frames, family, split_program, status


@pytest.mark.guest_only
@pytest.mark.sweep
def test_targets_that_hang_their_readers_hold_nothing_up(watch):
    with Stage() as stage:
        healthy = stage.start(USER_WORKLOAD, "ledger", 1)
        # This one's debug file is on a file system that does not answer.
        mount = stage.folder / "mount"
        split = split_program(stage.folder / "split")
        shell(f"mkdir {mount}; modprobe fuse; mv {split}/app.debug {split}/real; ln -s {mount}/real {split}/app.debug")
        daemon = subprocess.Popen(["bindfs", "-f", split, mount])
        stage.callback(shell, f"kill -CONT {daemon.pid}; umount -l {mount}")
        eventually(mount.is_mount)
        daemon.send_signal(signal.SIGSTOP)
        slow = stage.start(split / "app", "ledger", 1)
        # This one's mmap_lock is taken.
        wedged = stage.start(USER_WORKLOAD, "wedge", "/scratch/wedge")
        shell("fsfreeze -f /scratch")
        stage.callback(shell, "fsfreeze -u /scratch")
        for blocked in (1, 2):
            wedged.go()
            eventually(lambda: [status(tid)["State"][0] for tid in os.listdir(f"/proc/{wedged.pid}/task")].count("D") == blocked)

        kerntop = watch("-t", "why,stuck", "--group-by", "process,owner,thread")
        frame = kerntop.until(lambda frame: clerk_frames(frame, healthy.pid) and rows([frame], "stuck", pid=slow.pid)
                              and "no user stacks for process" in frame["tabs"]["stuck"].get("note", ""))
        assert "shop::" not in str(clerk_frames(frame, slow.pid)) and not clerk_frames(frame, wedged.pid)
        parser = eventually(lambda: [each for each in map(status, family(kerntop.pid)) if each.get("Seccomp") == ["2"]])[0]
        assert (set(parser["Uid"] + parser["Gid"]), parser["Groups"], int(parser["CapPrm"][0], 16)) == ({"65534"}, [], 0)

        kerntop.catch_up()
        for _ in range(12):
            kerntop.next()
            # The helper; a job and a parser for each question about each process; and the readers of memory.
            assert len(family(kerntop.pid)) <= 14
        assert "kt-helper" not in str(kerntop.seen)
        helpers = family(kerntop.pid)
        kerntop.stop()
        eventually(lambda: not any(map(status, helpers)), PATIENCE / 10)


def helper_states():
    states = shell("cat /proc/[0-9]*/stat 2>/dev/null || true").splitlines()
    return [line.split()[2] for line in states if "(kt-helper)" in line]


@pytest.mark.guest_only
def test_only_one_reader_ever_hangs_on_a_mount():
    with Stage() as stage:
        source, back, mount = (stage.folder / name for name in ("source", "back", "mount"))
        shell(f"mkdir {source} {back} {mount}; modprobe fuse; cp {USER_WORKLOAD} {source}/app")
        # The upper daemon takes each request, which makes the wait for its answer unkillable, and hangs on the lower.
        lower = subprocess.Popen(["bindfs", "-f", source, back])
        eventually(back.is_mount)
        subprocess.Popen(["bindfs", "-f", "--multithreaded", back, mount])
        stage.callback(shell, f"umount -l {mount} {back}")
        eventually(mount.is_mount)
        victims = [stage.start(mount / "app", "ledger", 1).pid for _ in range(5)]
        healthy = stage.start(USER_WORKLOAD, "ledger", 1).pid
        lower.send_signal(signal.SIGSTOP)
        stage.callback(lower.send_signal, signal.SIGCONT)

        for _ in range(2):
            frame = frames_of("-t", "stuck", "-n", 2, "--group-by", "process,owner,thread")[-1]
            assert "no user stacks for process" in frame["tabs"]["stuck"]["note"]
            assert clerk_frames(frame, healthy) and all(rows([frame], "stuck", pid=pid) for pid in victims)
            eventually(lambda: helper_states() == ["D"], PATIENCE / 10)
        assert "a file system that does not answer" in frame["tabs"]["stuck"]["note"]
        lower.send_signal(signal.SIGCONT)
        eventually(lambda: not helper_states())
