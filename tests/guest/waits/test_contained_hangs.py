"""Waits that need the whole machine, of victims in a container with its own pids and mounts."""
import pytest

from hang_scenes import CONTAINER, HANG, busy_sqlite, family, is_asleep_in, staged, start_scanner, tell
from harness import eventually

pytestmark = [pytest.mark.guest_only, pytest.mark.sweep, pytest.mark.not_on_5_10]

stage = pytest.fixture(staged, name="stage")


def contained(stage, functions, *command):
    """Returns the pid of its last process, once that sleeps in one of the functions."""
    box = stage.start(*CONTAINER, *command)
    tell(box)
    return eventually(lambda: is_asleep_in(pid := family(box.pid)[-1], functions) and pid)


def test_each_is_on_the_first_screen(stage, watch):
    pattern = "/proc/sys/kernel/core_pattern"
    stage.change(f"echo '|/usr/bin/sleep 86400' >{pattern}", f"echo core >{pattern}; pkill -P 2 -x sleep")
    scanner = start_scanner(stage)
    loop = stage.change(f"modprobe -a loop dm-mod; truncate -s 8M {stage.folder}/disk; losetup -f --show {stage.folder}/disk",
                        "losetup -D")
    stage.change(f"dmsetup create vg0-data --uuid LVM-1 --noudevsync --table '0 8192 linear {loop} 0'; dmsetup mknodes; "
                 "dmsetup suspend --noudevsync vg0-data",
                 "dmsetup resume --noudevsync vg0-data; dmsetup remove --noudevsync --retry vg0-data")
    waiter, holder = busy_sqlite(stage, "wal", CONTAINER)
    told = {
        # The first process of a container takes no signal.
        contained(stage, "pipe_write", "sh", "-c", f"{HANG} crash {stage.folder}/crash; exit"): "on its core dump's pipe",
        contained(stage, "fanotify_", "cat", stage.folder / "scanned"): f"verdict from scanner {scanner} (stopped)",
        contained(stage, "direct_IO", "dd", "if=/dev/mapper/vg0-data", "iflag=direct"): "vg0/data, which is suspended",
        waiter: f"that it keeps trying, held by sqlite3 {holder}"}
    watch("-t", "stuck", delay=1).until(lambda frame: all(
        any(words in each["sentence"] and pid in [victim["pid"] for victim in each["victims"]] for each in frame["findings"])
        for pid, words in told.items()))
