"""Processes whose memory or files cannot be read without waiting for ever."""
import os
import signal
import subprocess

import pytest

from harness import PATIENCE, eventually, rows, shell
from user_support import USER_WORKLOAD, Stage, clerk_frames, family, split_program, status


@pytest.mark.guest_only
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
        assert not clerk_frames(frame, slow.pid) and not clerk_frames(frame, wedged.pid)
        parser = eventually(lambda: [each for each in map(status, family(kerntop.pid)) if each.get("Seccomp") == ["2"]])[0]
        assert (set(parser["Uid"] + parser["Gid"]), parser["Groups"], int(parser["CapPrm"][0], 16)) == ({"65534"}, [], 0)

        kerntop.catch_up()
        for _ in range(12):
            kerntop.next()
            # The helper; an errand and a parser for each question about each process; and the readers of memory.
            assert len(family(kerntop.pid)) <= 14
        assert "kt-helper" not in str(kerntop.seen)
        helpers = family(kerntop.pid)
        kerntop.stop()
        eventually(lambda: not any(map(status, helpers)), PATIENCE / 10)
