"""A storm of events pauses the hook that it makes costly. An emulated guest is too slow to raise one."""
import os
import signal

import pytest

from harness import BUILD, descendants, rows, total

pytestmark = pytest.mark.native_only

# Of all CPUs, so that it is far below what a storm on one of them costs.
LOW = 1 / os.cpu_count()


def is_paused(frame, tab):
    return frame["tabs"][tab]["state"] == "degraded" and "--cost-ceiling" in frame["tabs"][tab]["reason"]


def test_a_storm_pauses_its_hook_alone_and_the_clocks_are_right_afterwards(workload, watch):
    storm, sleeper = workload("ping-pong").go(), workload("idle", 2)
    kerntop = watch("-t", "sched,why,locks", "-p", f"{storm.pid},{sleeper.pid}", "--cost-ceiling", LOW)
    frame = kerntop.until(lambda frame: is_paused(frame, "sched") and is_paused(frame, "why"))
    assert "because context switches took" in frame["tabs"]["sched"]["reason"] and frame["tabs"]["locks"]["state"] == "ok"
    kerntop.next()
    frame = kerntop.next()
    assert not rows([frame], "sched") and frame["cost_ns"] < frame["interval_ns"] / 20
    assert "headline" not in frame

    os.kill(storm.pid, signal.SIGSTOP)
    kerntop.until(lambda frame: frame["tabs"]["sched"]["state"] == "ok" and rows([frame], "sched"))
    frame = kerntop.next()
    interval = frame["tabs"]["sched"]["interval_ns"]
    assert total(rows([frame], "sched", pid=sleeper.pid), "sleep_ns") == 3 * interval
    assert [row["stopped_ns"] for row in descendants(rows([frame], "sched", pid=storm.pid), "thread")] == [interval] * 3


def test_a_stack_that_was_remembered_before_a_pause_is_named_after_it(programs, watch, needs, tmp_path):
    needs(os.path.exists("/proc/sys/vm/unprivileged_userfaultfd"), "userfaultfd")
    storm = programs("taskset", "-c", 0, "sh", "-c", f"exec {BUILD}/tests/bench/load lock-waits {tmp_path}/locked </dev/zero")
    kerntop = watch("-t", "locks", "-p", storm.pid, "-g", "lock,stack", "--cost-ceiling", LOW / 10)
    kerntop.until(lambda frame: is_paused(frame, "locks") and not rows([frame], "locks"))
    frame = kerntop.until(lambda frame: rows([frame], "locks", name="i_rwsem"))
    assert all("vfs_write" in stack["frames"] for stack in descendants(rows([frame], "locks", name="i_rwsem"), "stack"))


@pytest.mark.parametrize("source", ["tracefs", "bpf"])
def test_a_named_tab_is_exempt_unless_the_ceiling_is_given(programs, watch, source):
    storm = programs("dd", "if=/dev/zero", "of=/dev/null", "bs=1")
    options = ["-t", "io", "--io-source", source, "-p", storm.pid]
    exempt = watch(*options, "-n", 6).finish()
    assert not any(is_paused(frame, "io") for frame in exempt)
    frame = watch(*options, "--cost-ceiling", LOW).until(lambda frame: is_paused(frame, "io"))
    assert "because read and write calls took" in frame["tabs"]["io"]["reason"]
