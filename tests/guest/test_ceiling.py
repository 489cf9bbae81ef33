"""A storm of events puts the hook that it makes costly on short turns. An emulated guest is too slow to raise one."""
import os
import signal
from pathlib import Path

import pytest

from harness import BUILD, SECOND, descendants, frames_of, rows, total

pytestmark = pytest.mark.native_only

# Of all CPUs, so that it is far below what a storm on one of them costs.
LOW = 2 / os.cpu_count()
# This leaves no hook that has any events a turn.
NOTHING = 0.00001
HANG = BUILD / "tests" / "guest" / "waits" / "hang"
STATES = ["run_ns", "runnable_ns", "sleep_ns", "uninterruptible_ns", "stopped_ns"]


def is_sampled(frame, tab):
    return frame["tabs"][tab]["sampled"]


def scheduler_times(pid):
    times = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return [sum(int(each[column]) for each in times) for column in (0, 1)]


def test_a_storm_rations_its_hook_and_the_clocks_go_on_from_the_kernels_counters(workload, watch, tmp_path):
    storm, sleeper = workload("ping-pong"), workload("idle", 2)
    kerntop = watch("-t", "sched,why", "-p", f"{storm.pid},{sleeper.pid}", "--cost-ceiling", LOW, "--record", tmp_path / "kt")
    before = scheduler_times(storm.pid)
    storm.go()
    frame = kerntop.until(lambda frame: is_sampled(frame, "sched") and is_sampled(frame, "why"))
    assert frame["tabs"]["sched"]["state"] == "ok" and "context switches" in frame["tabs"]["sched"]["note"]
    assert any("--cost-ceiling" in gap for gap in frame["blind"])
    rationed = [kerntop.next() for _ in range(10)][2:]
    assert total(rationed, "cost_ns") < total(rationed, "interval_ns") / 15
    assert any(row["sleeps"] is None and row["switches"] > 0 for row in rows(rationed, "sched", pid=storm.pid))

    os.kill(storm.pid, signal.SIGSTOP)
    kerntop.until(lambda frame: total(rows([frame], "sched", pid=storm.pid), "stopped_ns") ==
                  3 * frame["tabs"]["sched"]["interval_ns"])
    frames = kerntop.stop()
    for measure, start, end in zip(STATES, before, scheduler_times(storm.pid)):
        assert total(rows(frames, "sched", pid=storm.pid), measure) == pytest.approx(end - start, rel=0.1)
    # By then the storm's threads have been born.
    for frame in frames[frames.index(rationed[0]):]:
        interval = frame["tabs"]["sched"]["interval_ns"]
        assert total(rows([frame], "sched", pid=sleeper.pid), "sleep_ns") == 3 * interval
        assert {sum(row[state] for state in STATES) for row in descendants(rows([frame], "sched"), "thread")} == {interval}
    replayed = frames_of("-i", tmp_path / "kt")
    assert [is_sampled(frame, "why") for frame in replayed] == [is_sampled(each, "why") for each in frames]


def test_a_rival_for_a_cpu_is_named_without_any_hook(workload, watch):
    storm = workload("ping-pong").go()
    victim, rival = workload("spin", 1, 600).go(), workload("spin", 1, 600).go()
    kerntop = watch("-t", "blame", "-p", victim.pid, "--cost-ceiling", NOTHING)
    kerntop.until(lambda frame: is_sampled(frame, "blame"))
    storm.kill()
    kerntop.next()
    assert is_sampled(kerntop.until(lambda frame: rows([frame], "blame", pid=rival.pid)), "blame")


def test_processes_that_come_and_go_between_surveys_are_counted(watch, tmp_path):
    script = f"cd {tmp_path}; until [ -e go ]; do sleep 0.05; done; cp /bin/true brief; for i in $(seq 50); do ./brief; done"
    kerntop = watch("-t", "sched", "--cost-ceiling", NOTHING, "--", "sh", "-c", script)
    kerntop.until(lambda frame: is_sampled(frame, "sched"))
    (tmp_path / "go").touch()
    brief = rows(kerntop.finish(), "sched", name="brief")
    assert len({row["pid"] for row in brief}) == 50 and total(brief, "run_ns") > 50 * 50_000


@pytest.mark.parametrize("kind", ["mutex_deadlock", "flock_deadlock"])
def test_a_deadlock_is_found_while_the_hooks_are_off(programs, watch, tmp_path, kind):
    hang = programs(HANG, kind, tmp_path / "locked")
    pids = {hang.pid, hang.next()["owner"]} if kind == "flock_deadlock" else {hang.pid}
    kerntop = watch("-t", "why,stuck,blame", "-p", ",".join(map(str, pids)), "--cost-ceiling", NOTHING)
    kerntop.until(lambda frame: is_sampled(frame, "stuck"))
    hang.go()
    frame = kerntop.until(lambda frame: "deadlock" in frame["headline"])
    assert is_sampled(frame, "stuck") and frame["findings"][0]["kind"] == "deadlock"


def test_the_lock_hook_of_why_is_in_the_cost_and_comes_off(programs, watch, needs, tmp_path):
    needs(os.path.exists("/proc/sys/vm/unprivileged_userfaultfd"), "userfaultfd")
    storm = programs("taskset", "-c", 0, "sh", "-c", f"exec {BUILD}/tests/bench/load lock-waits {tmp_path}/locked </dev/zero")
    kerntop = watch("-t", "why", "-p", storm.pid, "--cost-ceiling", NOTHING)
    kerntop.until(lambda frame: any(row["lock_wait_ns"] is None for row in rows([frame], "why")))


@pytest.mark.release
def test_lock_waits_are_unknown_between_turns_and_named_in_them(programs, watch, needs, tmp_path):
    needs(os.path.exists("/proc/sys/vm/unprivileged_userfaultfd"), "userfaultfd")
    storm = programs("taskset", "-c", 0, "sh", "-c", f"exec {BUILD}/tests/bench/load lock-waits {tmp_path}/locked </dev/zero")
    kerntop = watch("-t", "locks", "-p", storm.pid, "-g", "lock,stack", "--cost-ceiling", LOW / 10)
    frame = kerntop.until(lambda frame: rows([frame], "locks", name="[unknown]"))
    assert is_sampled(frame, "locks") and [(row["contended"], row["wait_ns"]) for row in rows([frame], "locks")] == [(None, None)]
    frame = kerntop.until(lambda frame: rows([frame], "locks", name="i_rwsem"))
    assert all("vfs_write" in stack["frames"] for stack in descendants(rows([frame], "locks", name="i_rwsem"), "stack"))
    assert all(row["max_wait_ns"] < SECOND / 2 for row in rows([frame], "locks", name="i_rwsem"))


@pytest.mark.parametrize("source", ["tracefs", "bpf"])
def test_a_named_tab_is_exempt_unless_the_ceiling_is_given(programs, watch, source):
    storm = programs("dd", "if=/dev/zero", "of=/dev/null", "bs=1")
    options = ["-t", "io", "--io-source", source, "-p", storm.pid]
    assert not any(is_sampled(frame, "io") for frame in watch(*options, "-n", 4).finish())
    kerntop = watch(*options, "--cost-ceiling", LOW)
    frame = kerntop.until(lambda frame: is_sampled(frame, "io") and rows([frame], "io"))
    assert "read and write calls" in frame["tabs"]["io"]["note"]
    [row] = rows([frame], "io")
    assert row["reads"] == pytest.approx(row["read_bytes"], abs=2) and row["reads"] > 0 and row["wait_ns"] is None
