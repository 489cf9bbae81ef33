import math
import os
import time
from pathlib import Path

import pytest

from harness import IN_GUEST, REAL_TIME, SECOND, WORKLOAD, descendants, eventually, frames_of, lost, rows, run, total

pytestmark = pytest.mark.not_on_5_10


def contend(holder, writers, seconds):
    """Blocks the writers behind the holder, and returns the waits that they timed."""
    holder.go().next()
    writers.go()
    time.sleep(seconds)
    holder.go()
    return writers.next()["waits_ns"]


def test_waits_match_what_the_waiters_timed_in_every_view(holder, workload, watch, tmp_path):
    writers = workload("writers", holder.path, 4)
    recording = tmp_path / "locks.kt"
    kerntop = watch("-t", "locks", "-p", writers.pid, "--cumulative", "--record", recording)
    waits = sorted(wait for seconds in (1.5, 2, 3, 4) for wait in contend(holder, writers, seconds))
    lock, = rows(kerntop.stop()[-1:], "locks", name="i_rwsem", type="rwsem", inode=str(holder.path.stat().st_ino))
    assert lock["wait_ns"] == pytest.approx(sum(waits), rel=0.02) and lock["contended"] == len(waits)
    assert (lock["min_wait_ns"], lock["max_wait_ns"]) == pytest.approx((waits[0], waits[-1]), rel=0.1)
    for percent in (25, 50, 75, 90, 99):
        assert lock[f"p{percent}_ns"] == pytest.approx(waits[math.ceil(len(waits) * percent / 100) - 1], rel=0.1)
    stack = lock["children"][0]
    assert "write" in stack["name"] and stack["frames"][0] == stack["name"] and "vfs_write" in stack["frames"]
    assert [row["pid"] for row in stack["children"]] == [writers.pid]

    for level in ("type", "stack", "process", "cgroup"):
        top = rows(frames_of("-i", recording, "--cumulative", "-g", level)[-1:], "locks")[0]
        assert top["wait_ns"] == pytest.approx(sum(waits), rel=0.02)
    owners = rows(frames_of("-i", recording, "--cumulative", "-g", "owner")[-1:], "locks", pid=holder.pid, certain=True)
    assert total(owners, "contended") == len(waits)
    folded = run("-i", recording, "--format", "folded").stdout.splitlines()
    line, = [line for line in folded if ";i_rwsem " in line]
    assert line.startswith("workload;") and ";vfs_write;" in line and line.endswith(f" {lock['wait_ns']}")


@pytest.mark.short
def test_a_mutex_wait_counts_once_and_one_already_under_way_is_dropped(holder, workload, watch):
    early, writers = workload("writers", holder.path, 2), workload("writers", holder.path, 3, "shared")
    holder.go().next()
    early.go()
    time.sleep(0.5)
    kerntop = watch("-t", "locks", "-p", f"{early.pid},{writers.pid}", "--cumulative", "-g", "process,lock")
    writers.go()
    time.sleep(4)
    holder.go()
    waits = writers.next()["waits_ns"]
    early.next()
    last = kerntop.stop()[-1:]
    assert total(rows(last, "locks", pid=early.pid), "wait_ns") < SECOND / 10
    locks = descendants(rows(last, "locks", pid=writers.pid), "lock")
    assert [row["contended"] for row in locks if (row["name"], row["type"]) == ("f_pos_lock", "mutex")] == [2]
    assert total(locks, "wait_ns") == pytest.approx(sum(waits), rel=0.02)


def test_mmap_lock_is_named_by_its_role(workload, watch):
    program = workload("mappers")
    kerntop = watch("-t", "locks", "-p", program.pid)
    program.go()
    frame = kerntop.until(lambda frame: rows([frame], "locks", name="mmap_lock", type="rwsem"))
    assert rows([frame], "locks", name="mmap_lock")[0]["address"].startswith("0x")


@pytest.mark.guest_only
@pytest.mark.x86_only
def test_lock_holds_counts_every_acquisition(holder, workload, watch):
    writers = workload("writers", holder.path, 5)
    kerntop = watch("-t", "locks", "--lock-holds", "-p", f"{holder.pid},{writers.pid}", "--cumulative")
    waits = contend(holder, writers, 3)
    writers.go().next()
    last = kerntop.stop()[-1:]
    lock, = rows(last, "locks", name="i_rwsem", inode=str(holder.path.stat().st_ino))
    # A real-time kernel preempts function hooks, and skips one that is already running on that CPU.
    assert 11 - (lost(last, "locks") if REAL_TIME else 0) <= lock["acquired"] <= 11
    assert lock["contended"] >= 5 and last[0]["tabs"]["locks"]["state"] == "ok"
    assert lock["max_hold_ns"] == pytest.approx(max(waits), rel=0.1) and lock["hold_ns"] >= lock["max_hold_ns"]
    # A kernel that preempts function hooks, as Debian's 6.18 does, may give one no stack. That is missing, never wrong.
    stacks = [row for row in lock["children"] if row["frames"]]
    preempts_hooks = REAL_TIME or os.uname().release.startswith("6.18.")
    assert all("write" in row["name"] for row in stacks), lock
    assert total(stacks, "acquired") >= (lock["acquired"] // 2 + 1 if preempts_hooks else lock["acquired"] - 1), lock


@pytest.mark.guest_only
@pytest.mark.x86_only
@pytest.mark.sweep
def test_lock_holds_names_static_locks_and_leaves_rwlocks_untimed():
    last = frames_of("-t", "locks", "--lock-holds", "--cumulative", "--", WORKLOAD, "touch", 1)[-1:]
    tasklist, = rows(last, "locks", name="tasklist_lock", type="rwlock")
    assert tasklist["acquired"] > 0 and tasklist["hold_ns"] is None
    assert any(row["hold_ns"] > 0 for row in rows(last, "locks", type="mutex") + rows(last, "locks", name="mmap_lock"))


def test_lock_holds_either_works_or_says_why_not(workload):
    tab = frames_of("-t", "locks", "--lock-holds", "-n", 1, "-d", 0.1, "-p", workload("idle", 0).pid)[0]["tabs"]["locks"]
    assert tab["state"] == "ok" or (tab["state"] == "degraded" and "function hooks" in tab["reason"])


@pytest.mark.many_cpus
def test_spinlock_waits_are_named_and_fit_in_the_time_that_passed(workload, watch, needs):
    # Outside a virtual machine, a spinlock's first waiter spins before the tracepoint.
    virtual = "hypervisor" in Path("/proc/cpuinfo").read_text()
    needs(len(os.sched_getaffinity(0)) >= (2 if virtual else 3), "the CPUs to queue on a spinlock")
    program = workload("siglock")
    kerntop = watch("-t", "locks,why", "-p", program.pid, "--cumulative")
    program.go()
    frame = kerntop.until(lambda frame: total(rows([frame], "locks", name="siglock", type="spinlock"), "contended") > 5)
    lock, = rows([frame], "locks", name="siglock")
    assert 0 < lock["wait_ns"] < 4 * frame["interval_ns"] and "sigaction" in lock["children"][0]["name"]
    assert total(rows([kerntop.next()], "why"), "lock_wait_ns") > 0.9 * lock["wait_ns"]


@pytest.mark.many_cpus
def test_an_interrupt_that_contends_inside_a_wait_leaves_it_whole(workload, watch, needs):
    needs(len(os.sched_getaffinity(0)) >= 5, "the CPUs to contend for two locks at once")
    program = workload("interrupted-wait")
    kerntop = watch("-t", "locks", "-p", program.pid, "--cumulative", "-g", "thread,lock,stack")

    def locks_of(frame, name):
        return [row for row in descendants(rows([frame], "locks", tid=program.pid), "lock") if row["name"] == name]

    def is_nested(stack):
        return "posix_timer_fn" in stack["frames"] and any("mutex_lock" in name for name in stack["frames"])
    waits = []
    while not any(map(is_nested, descendants(locks_of(kerntop.seen[-1], "siglock"), "stack"))):
        assert len(waits) < 20, locks_of(kerntop.seen[-1], "siglock")
        waits.append(program.go().next()["wait_ns"])
        kerntop.catch_up()
    mutex, = locks_of(kerntop.stop()[-1], "f_pos_lock")
    assert mutex["contended"] == len(waits) and mutex["wait_ns"] == pytest.approx(sum(waits), rel=0.1)
    assert ["lseek" in " ".join(stack["frames"]) and not is_nested(stack) for stack in mutex["children"]] == [True]


@pytest.mark.guest_only
@pytest.mark.x86_only
@pytest.mark.sweep
def test_lock_holds_loses_no_acquisition_to_a_full_table(holder, workload, watch):
    writers = workload("writers", holder.path, 5)
    kerntop = watch("-t", "locks", "--lock-holds", "-p", f"{holder.pid},{writers.pid}", "--cumulative", "--table-size", 1)
    waits = contend(holder, writers, 1)
    found = rows(kerntop.stop()[-1:], "locks")
    other, = [row for row in found if row["name"] == "[other]"]
    assert other["acquired"] >= 5 and sum(row["hold_ns"] or 0 for row in found) >= 0.9 * min(waits)


def test_a_full_table_gives_an_other_row_and_loses_no_time(holder, workload, watch):
    writers = workload("writers", holder.path, 6)
    kerntop = watch("-t", "locks", "-p", writers.pid, "--table-size", 1, delay=1)
    waits = contend(holder, writers, 3)
    frames = kerntop.stop()
    assert total(rows(frames, "locks"), "wait_ns") == pytest.approx(sum(waits), rel=0.05)
    assert rows(frames, "locks", name="[other]")
    assert any("--table-size" in frame["tabs"]["locks"].get("note", "") for frame in frames)


def test_a_stack_that_finds_no_room_is_missing_and_never_another(holder, workload, watch):
    # A table of 6 has room for 4 stacks. Waits through five different calls need one more.
    writers = workload("writers", holder.path, 5, "varied", prefix=["taskset", "-c", 0])

    def has_missing_stack():
        kerntop = watch("-t", "locks", "-p", writers.pid, "--table-size", 6, "-g", "lock,stack", delay=2)
        contend(holder, writers, 0.5)
        stacks = descendants(rows(kerntop.stop(), "locks", name="i_rwsem"), "stack")
        assert all(row["contended"] == 1 for row in stacks if row["frames"])
        return any(row["name"] == "[missing stack]" for row in stacks)
    # Chance waits for other locks can fill the table too, and push that wait into [other].
    assert any(has_missing_stack() for _ in range(6))


@pytest.mark.short
def test_stacks_that_take_turns_at_one_lock_stay_apart(holder, workload, watch):
    # Enough rounds for each stack to be remembered, and then recognised without unwinding.
    rounds, calls = 50, 5
    writers = workload("writers", holder.path, calls, "varied", prefix=["taskset", "-c", 0])
    kerntop = watch("-t", "locks", "-p", writers.pid, "--cumulative", "-g", "lock,stack", delay=1)

    def all_wait():
        threads = Path(f"/proc/{writers.pid}/task").glob("*/stat")
        return sum(") D " in stat.read_text() for stat in threads) == calls
    for _ in range(rounds):
        holder.go().next()
        writers.go()
        eventually(all_wait)
        holder.go()
        writers.next()
    stacks = descendants(rows(kerntop.stop()[-1:], "locks", name="i_rwsem"), "stack")
    assert [row["contended"] for row in stacks] == [rounds] * calls, stacks


def test_a_burst_of_waits_for_a_pthread_lock_counts_after_a_quiet_spell(workload, watch):
    program = workload("pthread-locks", 20)
    kerntop = watch("-t", "locks,why", "-p", program.pid)
    for _ in range(12):
        kerntop.next()
    program.go().next()
    locks = rows(kerntop.stop(), "locks", type="pthread_mutex")
    # A waiter that comes late finds the lock free.
    assert total(locks, "contended") >= 10


@pytest.mark.parametrize("tabs, prefix", [("locks", []), ("locks,why", ["unshare", "--pid", "--fork", "--kill-child"])])
def test_short_waits_for_pthread_locks_add_up_by_lock_user_stack_and_owner(workload, watch, tabs, prefix):
    program = workload("pthread-locks", 300, prefix=prefix)
    pid = Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().strip() or program.pid
    kerntop = watch("-t", tabs, "-p", pid, "-g", "lock,stack,owner")

    def run_with_stacks():
        first = len(kerntop.seen)
        waited = program.go().next()
        kerntop.catch_up()
        kerntop.next()
        kerntop.next()
        locks = [row for row in rows(kerntop.seen[first:], "locks") if row.get("type", "").startswith("pthread_")]
        stacks = [row for row in descendants(locks, "stack") if row["frames"]]
        return total(stacks, "wait_ns") > 0.75 * total(locks, "wait_ns") and (waited, kerntop.seen[first:])
    # Under emulation, a run's threads may have no stack: the symbols take long, or use up the CPU time for reading.
    waited, frames = eventually(run_with_stacks)
    for name, kind, caller in [("orders_mutex", "mutex", "take_order"), ("prices_rwlock", "rwlock", "read_prices")]:
        locks = [row for row in rows(frames, "locks", type=f"pthread_{kind}") if name in row["name"]]
        # The workload's times take in its way into the kernel and out, which is long under emulation.
        assert total(locks, "wait_ns") == pytest.approx(waited[f"{kind}_ns"], rel=0.25 if IN_GUEST else 0.15)
        assert 150 < total(locks, "contended") <= 310
        stacks = [row for row in descendants(locks, "stack") if caller in row["name"]]
        assert total(stacks, "wait_ns") > total(locks, "wait_ns") / 2
        owner = max(descendants(stacks, "owner"), key=lambda row: row["wait_ns"])
        assert (owner["name"], owner["certain"]) == ("keeper", True)
    if "why" in tabs:
        assert total(rows(frames, "why"), "lock_wait_ns") > (waited["mutex_ns"] + waited["rwlock_ns"]) / 4
    kerntop.stop()
