import os
import signal
from pathlib import Path

import pytest

from harness import KERNTOP, SECOND, WORKLOAD, all_well, descendants, eventually, frames_of, rows, run, shell, total

TIMES = ("run_ns", "runnable_ns", "sleep_ns", "uninterruptible_ns", "stopped_ns")


def test_two_spinners_on_one_cpu_match_schedstat(workload, watch, needs):
    needs(Path("/proc/self/schedstat").exists(), "/proc/PID/schedstat")
    program = workload("spin", 2, 3)
    kerntop = watch("-t", "sched", "-p", program.pid, "-g", "thread")
    reports = program.go().finish()[1:]
    # A process can be reaped while one of its threads still waits for its last turn on the CPU.
    kerntop.until(lambda _: all(rows(kerntop.seen, "sched", tid=report["tid"], exited=True) for report in reports))
    frames = kerntop.stop()
    assert len(reports) == 2
    for report in reports:
        found = rows(frames, "sched", tid=report["tid"])
        for measure in ("run_ns", "runnable_ns"):
            assert total(found, measure) == pytest.approx(report[measure], rel=0.05)
        assert total(found, "preemptions") > 10 and found[-1]["exited"]


@pytest.mark.short
def test_unfinished_stretches_fill_every_frame(workload, watch):
    spinner, sleeper, stopped = workload("spin", 1, 100).go(), workload("idle", 2), workload("idle", 0)
    os.kill(stopped.pid, signal.SIGSTOP)
    kerntop = watch("-t", "sched", "-p", f"{spinner.pid},{sleeper.pid},{stopped.pid}")
    for _ in range(3):
        frame = kerntop.next()
        interval = frame["tabs"]["sched"]["interval_ns"]
        threads = descendants(rows([frame], "sched"), "thread")
        assert [sum(row[time] for time in TIMES) for row in threads] == [interval] * 6
        assert total(rows([frame], "sched", pid=sleeper.pid, threads=3), "sleep_ns") == 3 * interval
        assert total(rows([frame], "sched", pid=stopped.pid), "stopped_ns") == interval
        busy = rows([frame], "sched", pid=spinner.pid)
        assert total(busy, "run_ns") + total(busy, "runnable_ns") == interval


def test_a_long_sleeper_is_seen_again_as_soon_as_it_stirs(workload, watch):
    program = workload("idle", 2)
    kerntop = watch("-t", "sched", "-p", program.pid)
    for stir, measure in ((signal.SIGSTOP, "stopped_ns"), (signal.SIGCONT, "sleep_ns")) * 2:
        for _ in range(4):
            kerntop.next()
        os.kill(program.pid, stir)
        kerntop.until(lambda frame: total(rows([frame], "sched"), measure) == 3 * frame["tabs"]["sched"]["interval_ns"])
    frames = kerntop.stop()
    for frame in frames:
        threads = descendants(rows([frame], "sched"), "thread")
        assert [sum(row[time] for time in TIMES) for row in threads] == [frame["tabs"]["sched"]["interval_ns"]] * 3
    assert total(rows(frames, "sched"), "sleeps") == 6 and total(rows(frames, "sched"), "switches") >= 12


def test_grouping_by_name_merges_processes_and_time_gives_a_summary(workload):
    pids = ",".join(str(workload("idle", count).pid) for count in (2, 4))
    frames = frames_of("-t", "sched", "-p", pids, "-g", "comm", "--cumulative", "--time", 1, "-d", 0.25)
    row, = rows(frames[-1:], "sched")
    assert (row["name"], row["threads"]) == ("workload", 8) and len(frames) <= 4
    assert row["sleep_ns"] == 8 * frames[-1]["interval_ns"] and frames[-1]["interval_ns"] >= SECOND


@pytest.mark.guest_only
def test_an_idle_machine_shows_no_idle_task_no_false_d_state_and_not_kerntop():
    frames = frames_of("-n", 3)
    assert all(map(all_well, frames)) and len(frames) == 3
    assert all(frame["interval_ns"] == pytest.approx(SECOND, rel=0.3) and frame["cost_ns"] > 0 for frame in frames)
    names = {row["name"] for tab in ("why", "sched", "io", "memory") for row in rows(frames, tab)}
    assert "kthreadd" in names and not {name for name in names if name.startswith(("swapper", "kerntop", "kt-"))}
    workers = [row for row in rows(frames, "sched") if row["name"].startswith("kworker")]
    assert total(workers, "uninterruptible_ns") < 0.02 * total(workers, "sleep_ns")
    assert not rows(frames, "stuck")


def test_kerntop_shows_itself_when_named():
    script = f"exec {KERNTOP} --format json -n 1 -d 0.2 -t sched -p $$"
    assert '"name":"kt-sched"' in shell(script)


@pytest.mark.guest_only
def test_exec_rename_and_a_recycled_pid_inherit_nothing(watch):
    kerntop = watch("-t", "io,sched", "--cumulative", delay=5)
    pid = int(shell("""
        dd if=/dev/zero of=/dev/null bs=11 count=1 status=none & first=$!; wait
        echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
        (printf renamed >/proc/self/comm; printf 12345 >/dev/null) & second=$!; wait
        [ $first = $second ] && echo $first"""))
    last = kerntop.stop()[-1:]
    assert {(row["name"], row["write_bytes"], row["exited"]) for row in rows(last, "io", pid=pid)} == {
        ("dd", 11, True), ("renamed", 12, True)}
    assert {row["name"] for row in rows(last, "sched", pid=pid)} == {"dd", "renamed"}


@pytest.mark.guest_only
def test_name_and_cgroup_filters_intersect_and_follow_moves(workload, watch, cgroups):
    parent, sibling = cgroups("app"), cgroups("apple")
    child = cgroups("app/web")
    inside, outside = workload("idle", 1, cgroup=child), workload("idle", 3, cgroup=sibling)
    kerntop = watch("-t", "sched,memory", "--cgroup", parent, "--comm", "w[aeiou]rk*")
    assert [{row["pid"] for row in rows(kerntop.seen, tab)} for tab in ("sched", "memory")] == [{inside.pid}] * 2
    (child / "cgroup.procs").write_text(str(outside.pid))
    kerntop.until(lambda frame: rows([frame], "sched", pid=outside.pid, threads=4))
    assert not rows(frames_of("-t", "sched", "-n", 1, "-d", 0.1, "--cgroup", "app", "--comm", "w*x"), "sched")


@pytest.mark.guest_only
def test_in_a_pid_namespace_pids_are_its_own_and_outsiders_are_marked(programs, tmp_path):
    inside = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    script = f"sleep 60 & exec {KERNTOP} --format json -n 1 -d 0.3 -t sched,memory -p $!"
    frames = programs(*inside, "sh", "-c", script).finish()
    assert [[(row["name"], row["pid"]) for row in rows(frames, tab)] for tab in ("sched", "memory")] == [[("sleep", 2)]] * 2

    kerntop = programs(*inside, KERNTOP, "--format", "json", "-d", 0.3, "-t", "io", "--cumulative")
    kerntop.next()
    shell("dd if=/dev/zero of=/dev/null bs=11 count=1 status=none")
    frame = kerntop.until(lambda frame: rows([frame], "io", name="dd", pid=None, outside=True))
    assert rows([frame], "io", name="[outside]", pid=None)


@pytest.mark.guest_only
def test_hostile_names_from_the_kernel_stay_text(programs):
    script = r"printf '\033[2J\377=,<b>\"\n' >/proc/self/comm; echo {}; read"
    program = programs("bash", "-c", script)
    program.next()
    assert rows(frames_of("-t", "sched", "-n", 1, "-d", 0.1, "-p", program.pid), "sched", name='\x1b[2J\\xff=,<b>"\n')
    assert r'\x1b[2J\xff=,<b>"\x0a' in run("-t", "sched", "-n", 1, "-d", 0.1, "-p", program.pid).stdout


def test_a_command_goes_on_when_kerntop_stops_first(tmp_path):
    shell(f"{KERNTOP} -t sched -n 1 -d 0.1 -o {tmp_path}/log -- sh -c 'sleep 2; {WORKLOAD} touch 1 >{tmp_path}/done' >/dev/null")
    assert "[sched]" in (tmp_path / "log").read_text()
    eventually((tmp_path / "done").exists)
