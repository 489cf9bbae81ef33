import os
import time
from pathlib import Path

import pytest

from harness import NOBODY, SECOND, descendants, eventually, frames_of, rows, run, total

STALLS = ("cpu_wait_ns", "throttled_ns", "lock_wait_ns", "reclaim_ns", "fault_wait_ns", "io_wait_ns", "other_wait_ns")


def stuck_frame(kerntop, waiters):
    return kerntop.until(lambda frame: total(rows([frame], "stuck"), "waiters") == waiters)


def test_writers_fold_under_their_holder_and_their_wait_is_lock_time(holder, workload, watch):
    writers = workload("writers", holder.path, 8)
    kerntop = watch("-t", "why,stuck", "-p", writers.pid)
    tid = holder.go().next()["tid"]
    began = time.monotonic()
    writers.go()
    stuck_frame(kerntop, 8)
    frame = kerntop.next()
    owner, = rows([frame], "stuck")
    assert owner.items() >= {"pid": holder.pid, "tid": tid, "certain": True, "deadlock": False, "waiters": 8}.items()
    assert owner["task_state"] in "SD" and "handle_userfault" in owner["frames"] and owner["cgroup"].startswith("/")
    assert [(lock["name"], lock["waiters"]) for lock in owner["children"]] == [("i_rwsem", 8)]
    assert all(row["chain"] == [row["tid"], tid] and "vfs_write" in row["frames"] for row in descendants([owner], "thread"))
    assert f"workload {writers.pid} spent" in frame["headline"] and f"i_rwsem behind workload {tid}" in frame["headline"]

    time.sleep(max(0, began + 4 - time.monotonic()))
    holder.go()
    waits = writers.next()["waits_ns"]
    frames = kerntop.stop()
    assert total(rows(frames, "why"), "lock_wait_ns") == pytest.approx(sum(waits), rel=0.05)
    assert not rows(frames[-1:], "stuck")
    assert frames[0]["headline"].startswith("Nothing is stalled")


def test_200_waiters_two_locks_deep_name_the_root(holder, workload, watch):
    writers = workload("writers", holder.path, 200, "shared")
    kerntop = watch("-t", "stuck", "-p", writers.pid)
    tid = holder.go().next()["tid"]
    writers.go()
    owner, = rows([stuck_frame(kerntop, 200)], "stuck")
    assert owner["tid"] == tid
    locks = {lock["name"]: descendants([lock], "thread") for lock in owner["children"]}
    middle, = locks["i_rwsem"]
    assert [row["chain"][1:] for row in locks["f_pos_lock"]] == [[middle["tid"], tid]] * 199


def test_tasks_that_were_stuck_before_the_start_fold_by_stack_in_the_first_frame(holder, workload):
    writers = workload("writers", holder.path, 3)
    holder.go().next()
    began = time.monotonic()
    writers.go()
    time.sleep(1)
    owner, = rows(frames_of("-t", "stuck", "-p", writers.pid, "-n", 1, "-d", 0.2), "stuck")
    stack, = descendants([owner], "stack")
    assert (owner["name"], owner["certain"], stack["waiters"]) == ("[unknown]", False, 3) and "vfs_write" in stack["frames"]
    assert 0.2 * SECOND <= stack["age_ns"] <= (time.monotonic() - began) * SECOND


def statistic(folder, name):
    return int(dict(line.split() for line in (folder / "cpu.stat").read_text().splitlines())[name])


@pytest.mark.guest_only
@pytest.mark.parametrize("limited", ["own group", "parent"])
def test_a_quota_shows_as_throttling(workload, watch, cgroups, limited):
    quota = cgroups("quota", cpu_max="20000 100000")
    spinner = workload("spin", 1, 3, cgroup=quota if limited == "own group" else cgroups("quota/inner"))
    kerntop = watch("-t", "why", "-p", spinner.pid, "-g", "cgroup")
    before = statistic(quota, "throttled_usec")
    spinner.go().finish()
    throttled = (statistic(quota, "throttled_usec") - before) * 1000
    frames = kerntop.stop()
    found = rows(frames, "why")
    assert total(found, "throttled_ns") == pytest.approx(throttled, rel=0.1)
    assert total(found, "cpu_wait_ns") < 0.2 * throttled
    assert any("throttled by a CPU quota in cgroup /quota" in frame["headline"] for frame in frames)
    if limited == "own group":
        assert any((row.get("cpu_quota_ns"), row.get("cpu_period_ns")) == (20e6, 100e6) and "cpu_pressure" in row
                   for row in found)


def test_a_rival_shows_as_waiting_for_a_cpu(workload, watch):
    spinner, rival = workload("spin", 1, 2), workload("spin", 1, 100).go()
    kerntop = watch("-t", "why", "-p", spinner.pid)
    spinner.go().finish()
    rival.kill()
    found = rows(kerntop.stop(), "why")
    assert total(found, "cpu_wait_ns") > 0.7 * SECOND and total(found, "throttled_ns") == 0


@pytest.mark.guest_only
def test_thrashing_shows_faults_and_reclaim_and_enter_leads_to_the_file(workload, watch, cgroups, terminal, tmp_path):
    path = tmp_path / "index"
    thrasher = workload("thrash", path, 8192, cgroup=cgroups("small", memory_max="8M")).go()
    kerntop = watch("-t", "why,faults", "-p", thrasher.pid, "--cumulative", "-g", "cgroup")
    frame = kerntop.until(lambda frame: total(rows([frame], "why"), "reclaim_ns") > SECOND / 100)
    row, = rows([frame], "why", name="/small", memory_limit_bytes=8 << 20)
    assert row["fault_wait_ns"] > 0.3 * frame["interval_ns"] and row["refaults"] >= 0 and "memory_pressure" in row
    assert f"in major faults, mostly on {path}" in frame["headline"]
    kerntop.stop()

    terminal.start().expect(f"workload {thrasher.pid} spent", "in major faults")
    terminal.press("Enter").expect("[4 Faults]", "/index", f"process:workload {thrasher.pid}")
    terminal.press("Escape").expect("[1 Why]")
    terminal.press("g", "g", "g", "i").expect("cgroup /small", "memory_limit 8.0M", "refaults")
    terminal.press("q").expect("status 0")


@pytest.mark.guest_only
def test_the_parts_add_up_to_wall_time_under_stress(programs, watch, tmp_path):
    stress = programs("stress-ng", "-q", "--temp-path", tmp_path, "--cpu", 1, "--switch", 1, "--hdd", 1, "--hdd-bytes", "8M",
                      "--mmap", 1, "--mmap-bytes", "8M", "--timeout", 120)
    kerntop = watch("-t", "why", "-g", "thread", "--comm", "stress-ng*", delay=1)
    for _ in range(4):
        kerntop.next()
    frames = kerntop.stop()
    stress.process.terminate()
    stress.process.wait()
    checked = 0
    for earlier, frame in zip(frames, frames[1:]):
        for row in rows([frame], "why", exited=False):
            if rows([earlier], "why", tid=row["tid"]):
                assert row["stall_ns"] == sum(row[part] for part in STALLS) and min(row["work_ns"], row["idle_ns"]) >= 0
                wall_ns = frame["tabs"]["why"]["interval_ns"]
                assert row["stall_ns"] + row["work_ns"] + row["idle_ns"] == pytest.approx(wall_ns, rel=0.01)
                checked += 1
    assert checked > 10 and total(rows(frames, "why"), "cpu_wait_ns") > SECOND


@pytest.mark.guest_only
def test_frames_keep_coming_while_mmap_lock_hangs(workload, programs, watch, undo, tmp_path):
    victim = workload("hang-mmap", tmp_path / "mapped")
    kerntop = watch("-p", victim.pid)
    undo("fsfreeze -f /scratch", "fsfreeze -u /scratch")
    victim.go()
    kerntop.until(lambda frame: any(row["name"] == "mmap_lock" for row in descendants(rows([frame], "stuck"), "lock")))
    ps = programs("cat", f"/proc/{victim.pid}/cmdline")
    eventually(lambda: "D (disk sleep)" in Path(f"/proc/{ps.pid}/status").read_text())
    kerntop.catch_up()
    for _ in range(3):
        assert all(tab["state"] == "ok" for tab in kerntop.next()["tabs"].values())
    kerntop.stop()
    assert rows(frames_of("-n", 2, "-d", 0.2, "-p", victim.pid), "memory", pid=victim.pid)
    os.kill(ps.pid, 9)


def test_replayed_json_equals_live_json_for_anyone(holder, workload, watch, unprivileged):
    folder, nobody = unprivileged
    writers = workload("writers", holder.path, 2)
    kerntop = watch("-p", writers.pid, "--record", folder / "stall.kt")
    holder.go().next()
    writers.go()
    stuck_frame(kerntop, 2)
    holder.go()
    writers.next()
    live = kerntop.stop()
    assert (folder / "stall.kt").stat().st_mode & 0o777 == 0o600
    assert "already exists" in run("-b", "--record", folder / "stall.kt", "-p", writers.pid, status=1).stderr
    (folder / "stall.kt").chmod(0o644)
    assert nobody == NOBODY and frames_of("-i", folder / "stall.kt", prefix=nobody) == live
