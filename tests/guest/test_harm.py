"""Under stress kerntop keeps going or says why not, counts what it loses, and leaves nothing behind."""
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (KERNTOP, MIB, NOBODY, PATIENCE, RELEASE, SECOND, WORKLOAD,
                     eventually, frames_of, lost, rows, run, shell, total)

pytestmark = pytest.mark.guest_only

# The full sizes take half an hour under emulation; scripts/test --release runs them.
FORKS, STARTS, BLOCKED_SECONDS = (50_000, 200, 60) if RELEASE else (1_000, 2, 4)
INSTANCES = "/sys/kernel/tracing/instances"
CAPABLE = [*NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]


def footprint():
    return shell(f"""
        bpftool prog show; bpftool map show | grep -v libbpf_ | grep -v '^\\s' || true; bpftool link show
        ls {INSTANCES} /run; cat /proc/self/mounts
        ps -C kerntop,kt-watchdog,kt-helper,kt-writer -o stat=,pid= | grep -v Z || true
        cd /sys/kernel/tracing; cat tracing_on set_event set_event_pid trace_clock trace_options; cut -d ' ' -f 1 buffer_size_kb
        cd /proc/sys/kernel; cat kptr_restrict perf_event_paranoid bpf_stats_enabled sched_schedstats""")


@pytest.fixture(autouse=True)
def leaves_nothing():
    eventually(lambda: not shell("bpftool prog show; bpftool map show | grep -E 'task_states|kerntop' || true"))
    # mount(8) makes this when a test first calls it.
    os.makedirs("/run/mount", exist_ok=True)
    # The one thing that is meant to stay, so that a later run knows of a helper that hangs.
    Path("/run/kerntop-mounts.lock").touch(0o600)
    before = footprint()
    yield
    deadline = time.monotonic() + 30
    while (after := footprint()) != before and time.monotonic() < deadline:
        time.sleep(0.2)
    assert after == before


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@pytest.mark.sweep
def test_after_a_fork_storm_a_busy_task_is_seen(workload, watch):
    kerntop = watch("--rows", 5, delay=1)
    storm = workload("storm", FORKS).go()
    while storm.process.poll() is None:
        kerntop.next()
        assert resident_bytes(kerntop.pid) < 128 * MIB
    spinner = workload("spin", 1, 100).go()
    frame = kerntop.until(lambda frame: rows([frame], "sched")[:1] == rows([frame], "sched", pid=spinner.pid) != [])
    kerntop.until(lambda frame: total(rows([frame], "sched"), "threads") < 200)
    assert rows([frame], "why", pid=spinner.pid)
    frames = kerntop.stop()
    assert total(rows(frames, "sched"), "threads") >= FORKS or lost(frames, "sched") > 0


def test_overflow_is_counted_while_kerntop_is_stopped(workload, watch, programs, tmp_path):
    reader = workload("io", tmp_path / "data", 2, 1000)
    faulters = [workload("faults", tmp_path / f"cold{index}", 50) for index in range(4)]
    pids = ",".join(str(program.pid) for program in [reader, *faulters])
    streamed = watch("-t", "io,memory,faults", "-p", pids, "--buffer-size", "8K", "--table-size", 1)
    in_kernel = watch("-t", "io", "-p", reader.pid, "--io-source", "bpf", "--table-size", 1)
    for kerntop in (streamed, in_kernel):
        os.kill(kerntop.pid, signal.SIGSTOP)
    for program in [reader, *faulters]:
        program.go().finish()
    for kerntop in (streamed, in_kernel):
        os.kill(kerntop.pid, signal.SIGCONT)

    frames = streamed.stop()
    found = rows(frames, "io", pid=reader.pid)
    calls = total(found, "reads") + total(found, "writes")
    assert calls < 18000 and 2 * calls + lost(frames, "io") == pytest.approx(36000, abs=100)
    assert any("--buffer-size" in frame["tabs"]["io"].get("reason", "") for frame in frames)
    assert frames[-1]["tabs"]["memory"]["state"] == "degraded" and lost(frames, "memory") > 0
    assert total(rows(frames, "faults"), "faults") >= 200 and rows(frames, "faults", name="[other]")
    found = rows(in_kernel.stop(), "io")
    assert (total(found, "reads"), total(found, "writes"), total(found, "errors")) == (8000, 10000, 4000)


@pytest.mark.release
def test_the_rings_overflow_while_kerntop_is_stopped(workload, watch, programs, tmp_path):
    faulter = workload("faults", tmp_path / "cold", 90_000)
    follower = programs(KERNTOP, "--follow", "--format", "json", "-p", faulter.pid)
    kerntop = watch("-t", "sched")
    time.sleep(5)
    for each in (kerntop, follower):
        os.kill(each.pid, signal.SIGSTOP)
    workload("storm", 12_000).go().finish()
    faults = faulter.go().finish()[-1]["faults"]
    for each in (kerntop, follower):
        os.kill(each.pid, signal.SIGCONT)
    spinner = workload("spin", 1, 100).go()
    kerntop.until(lambda frame: rows([frame], "sched", pid=spinner.pid, name="workload"))
    assert lost(kerntop.stop(), "sched") > 0
    lines = follower.stop()
    dropped = sum(line.get("lost", 0) for line in lines)
    assert dropped > 0 and dropped + sum("file" in line for line in lines) == pytest.approx(faults, abs=20)


def test_oom_kills_in_a_cgroup(watch, cgroups):
    small = cgroups("small", memory_max="16M")
    kerntop = watch("--cumulative", "--comm", "toucher", delay=1)
    shell(f"echo $$ >{small}/cgroup.procs; for round in 1 2 3; do {WORKLOAD} touch 64; done")
    last = kerntop.stop()[-1:]
    assert "oom_kill 3" in (small / "memory.events").read_text()
    assert [10 * MIB < row["peak_held_bytes"] < 20 * MIB for row in rows(last, "memory")] == [True] * 3
    assert total(rows(last, "why"), "reclaim_ns") > 0


@pytest.mark.release
def test_the_whole_machine_runs_out_of_memory(watch, undo):
    # Huge pages fill the machine quickly, until their allocations begin to fail.
    undo("echo 1 >/proc/sys/vm/overcommit_memory", "echo 0 >/proc/sys/vm/overcommit_memory")
    machine_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")

    def counter(name):
        return int(dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())[name])
    failures = counter("thp_fault_fallback")
    shell("dmesg --clear")
    kerntop = watch("--cumulative", "-t", "why,stuck,faults,locks,memory", delay=2)
    victim = json.loads(shell(f"{WORKLOAD} touch {2 * machine_bytes // MIB} huge"))
    assert counter("thp_fault_fallback") > failures
    # The helpers offer themselves first.
    killed = re.findall(r"Killed process (\d+) \((.*?)\)", shell("dmesg"))
    assert [int(pid) for pid, name in killed if name != "kt-helper"] == [victim["pid"]], killed
    kerntop.until(lambda frame: rows([frame], "why", pid=victim["pid"], exited=True))
    assert resident_bytes(kerntop.pid) < 128 * MIB
    last = kerntop.stop()[-1:]
    assert total(rows(last, "why", pid=victim["pid"]), "reclaim_ns") > 0
    assert f"The OOM killer killed toucher {victim['pid']} " in last[0]["headline"]
    # Whether kerntop sees the shortage, and stops the tab, depends on when it looks.
    if "is left on this machine" in last[0]["tabs"]["memory"].get("reason", ""):
        return
    row, = rows(last, "memory", pid=victim["pid"])
    assert row["peak_held_bytes"] < machine_bytes
    assert row["peak_held_bytes"] == pytest.approx(victim["peak_rss_bytes"], rel=0.05) or lost(last, "memory") > 0


def test_a_cpu_that_comes_online_is_covered(workload, watch, undo, tmp_path):
    switch = Path("/sys/devices/system/cpu/cpu1/online")
    faulter, reader = workload("faults", tmp_path / "cold", 100), workload("io", tmp_path / "data", 1, 100)
    undo(f"echo 0 >{switch}", f"echo 1 >{switch}")
    kerntop = watch("-t", "faults,io,sched", "-p", f"{faulter.pid},{reader.pid}")
    for state in "101":
        switch.write_text(state)
    kerntop.catch_up()
    for _ in range(3):
        kerntop.next()
    for program in (faulter, reader):
        os.sched_setaffinity(program.pid, {1})
        program.go().finish()
    frames = kerntop.stop()
    assert total(rows(frames, "faults", name=str(tmp_path / "cold")), "faults") == 100
    assert total(rows(frames, "io", pid=reader.pid), "reads") == 400


def test_a_blocked_reader_and_a_clock_step_lose_nothing(workload, undo, tmp_path):
    idlers, reader = workload("idle", 150), workload("io", tmp_path / "data", 2, 1000)
    log = tmp_path / "log"
    script = f"""{KERNTOP} --format json -d 0.1 -t io,sched -p {idlers.pid},{reader.pid} --time {BLOCKED_SECONDS + 2} |
                 (read -r first; echo; sleep {BLOCKED_SECONDS}; cat >{log})"""
    with subprocess.Popen(["bash", "-o", "pipefail", "-c", script], stdout=subprocess.PIPE) as pipeline:
        pipeline.stdout.readline()
        undo("date -s '-1 hour'", "date -s '+1 hour'")
        reader.go().finish()
        time.sleep(BLOCKED_SECONDS - 4)
        assert all(resident_bytes(pid) < 64 * MIB for pid in shell("pgrep -x kerntop || true").split())
        assert pipeline.wait(PATIENCE * 2) == 0
    frames = [json.loads(line) for line in log.read_text().splitlines()]
    assert total(rows(frames, "io"), "reads") == 8000 and lost(frames, "io") == 0
    assert SECOND < max(frame["interval_ns"] for frame in frames) < (BLOCKED_SECONDS + 3) * SECOND
    assert total(rows(frames, "sched", pid=idlers.pid), "sleep_ns") == pytest.approx(151 * total(frames, "interval_ns"), rel=0.05)


def test_a_closed_pipe_ends_it_quietly():
    output = shell(f"set -o pipefail; {KERNTOP} -b -d 0.1 -t sched,io 2>&1 | head -1")
    assert output.startswith("kerntop  20") and output.count("\n") == 1


@pytest.mark.sweep
def test_repeated_starts_and_interrupted_starts():
    for start in range(STARTS):
        with subprocess.Popen([KERNTOP, "-b", "-d", "0.1", "-n", "1"], stdout=subprocess.DEVNULL) as kerntop:
            if start % 3 == 1:
                time.sleep(1 + start % 7 / 3)
                kerntop.terminate()
            assert kerntop.wait(PATIENCE) == 0


def test_after_kill_9_only_the_dead_copys_instance_goes(watch, tmp_path):
    def instances(kerntop):
        return [name for name in os.listdir(INSTANCES) if name.startswith(f"kerntop-{kerntop.pid}-")]
    live = watch("-t", "io")
    guarded, unguarded = watch("-t", "memory", "--record", tmp_path / "cut.kt", delay=0.1), watch("-t", "io")
    guarded.catch_up()
    guarded.kill()
    eventually(lambda: not instances(guarded))
    assert frames_of("-i", tmp_path / "cut.kt")[:len(guarded.seen) - 1] == guarded.seen[:-1] != []

    os.kill(int(shell(f"pgrep -x kt-watchdog -P {unguarded.pid}")), signal.SIGKILL)
    unguarded.kill()
    left, = instances(unguarded)
    assert Path(INSTANCES, left, "tracing_on").read_text() == "0\n"
    run("-b", "-n", 1, "-d", 0.1, "-t", "io")
    assert not instances(unguarded) and len(instances(live)) == 1
    assert live.stop()[-1]["tabs"]["io"]["state"] == "ok"


def test_a_full_disk_keeps_every_whole_frame(undo, tmp_path):
    undo(f"mount -t tmpfs -o size=8k small {tmp_path}", f"umount {tmp_path}")
    done = run("-t", "sched", "-d", 0.1, "-n", 40, "--format", "json", "--record", tmp_path / "full.kt", status=1)
    replayed = run("-i", tmp_path / "full.kt", "--format", "json")
    assert "No space left on device" in done.stderr and replayed.stderr == ""
    printed, kept = ({(frame["time"], frame["interval_ns"]): frame["tabs"] for frame in map(json.loads, each.stdout.splitlines())}
                     for each in (done, replayed))
    # An output that falls behind merges frames, so only the intervals that both have can be compared.
    both = printed.keys() & kept.keys()
    assert len(printed) == 40 and max(kept) < max(printed) and both and all(kept[each] == printed[each] for each in both)


def test_tracefs_is_mounted_privately():
    script = f"umount /sys/kernel/tracing; {KERNTOP} -t io -- sh -c 'grep -c tracefs /proc/mounts /proc/$PPID/mounts; true' 2>&1"
    output = shell(f"unshare -m bash -ec {shlex.quote(script)}")
    assert output.count("mounts:0") == 2 and " grep " in output


def test_capabilities_stand_in_for_root(undo, unprivileged):
    refused = run("-b", status=1, prefix=NOBODY).stderr
    assert refused.count("\n") == 1 and "sudo kerntop" in refused and "CAP_BPF" in refused
    undo("echo 2 >/proc/sys/kernel/perf_event_paranoid", "echo 3 >/proc/sys/kernel/perf_event_paranoid")
    report = dict(line.split(None, 1) for line in run("--check", status=1, prefix=CAPABLE).stdout.splitlines())
    assert report["why"] == report["sched"] == report["faults"] == "ok"
    assert "CAP_SYSLOG" in report["locks"] and "no permission to use tracefs" in report["memory"]
    with_symbols = [*NOBODY, "--inh-caps=+bpf,+perfmon,+syslog", "--ambient-caps=+bpf,+perfmon,+syslog"]
    frames = frames_of("-n", 1, "-d", 0.2, "-t", "stuck,sched,io", "--io-source", "bpf", prefix=with_symbols)
    assert [tab["state"] for tab in frames[0]["tabs"].values()] == ["ok"] * 3 and rows(frames, "sched", pid=1)


def test_with_symbols_hidden_counts_go_on_and_none_is_invented(workload, watch, undo):
    undo("echo 2 >/proc/sys/kernel/kptr_restrict", "echo 0 >/proc/sys/kernel/kptr_restrict")
    program = workload("mappers").go()
    kerntop = watch("-t", "locks", "-p", program.pid)
    frame = kerntop.until(lambda frame: rows([frame], "locks", name="mmap_lock"))
    kerntop.stop()
    assert "kptr_restrict" in frame["tabs"]["locks"]["reason"]
    names = [name for stack in rows([frame], "locks", name="mmap_lock")[0]["children"] for name in stack["frames"]]
    assert names and all(name.startswith("0x") and not name.startswith("0xffffffff") for name in names)


def test_without_btf_the_tracefs_tabs_go_on(workload, watch, tmp_path):
    program = workload("io", tmp_path / "data", 2, 200)
    hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
    kerntop = watch("-p", program.pid, prefix=hide)
    program.go().finish()
    frames = kerntop.stop()
    tabs = frames[0]["tabs"]
    assert [tab["state"] for tab in tabs.values()] == ["unavailable"] * 5 + ["degraded"] * 2 + ["unavailable"] * 3
    assert all("CONFIG_DEBUG_INFO_BTF" in tab["reason"] for tab in tabs.values())
    assert total(rows(frames, "io"), "reads") == 1600 and rows(frames, "memory", pid=program.pid)[0]["rss_bytes"] > 0


@pytest.mark.many_cpus
def test_many_cpus_with_gaps(workload, watch, undo, tmp_path):
    cpus = sorted(os.sched_getaffinity(0))
    assert len(cpus) == 16
    undo(*(f"for cpu in 3 7; do echo {online} >/sys/devices/system/cpu/cpu$cpu/online; done" for online in (0, 1)))
    readers = [workload("io", tmp_path / f"data{cpu}", 1, 20, prefix=["taskset", "-c", cpu]) for cpu in cpus if cpu not in (3, 7)]
    kerntop = watch("-p", ",".join(str(reader.pid) for reader in readers), delay=1)
    # No thread is there once for each CPU.
    names = [path.read_text() for path in Path(f"/proc/{kerntop.pid}/task").glob("*/comm")]
    assert len(names) <= 30 and max(map(names.count, names)) <= 2, names
    assert int(shell(f"cat {INSTANCES}/*/buffer_total_size_kb | sort -n | tail -1")) < 80 * 1024
    for reader in readers:
        reader.go().finish()
    frames = kerntop.stop()
    assert [total(rows(frames, "io", pid=reader.pid), "reads") for reader in readers] == [80] * 14
