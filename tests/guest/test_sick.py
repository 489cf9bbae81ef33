"""On a machine that has run out of memory, pids, CPUs or a disk, kerntop does no harm and keeps working."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import KERNTOP, MIB, PATIENCE, RELEASE, SECOND, eventually, frames_of, inside, rows, run, shell, total, words


def attempt(*arguments, prefix=()):
    """Runs one frame, and returns the exit status and all that kerntop said was amiss."""
    done = subprocess.run(words([*prefix, KERNTOP, "--format", "json", "-n", 1, "-d", 0.1, *arguments]),
                          capture_output=True, text=True, timeout=PATIENCE * 3)
    tabs = [tab for line in done.stdout.splitlines() for tab in json.loads(line)["tabs"].values()]
    return done.returncode, done.stderr + " ".join(tab["reason"] for tab in tabs if tab.get("reason"))


def counter(path, name):
    return int(re.search(rf"^{name}:? +(\d+)", Path(path).read_text(), re.MULTILINE)[1])


@pytest.fixture
def leave_available(undo, tmp_path):
    """Takes memory away, at once and for good, until about that many MiB are available."""
    def available():
        return counter("/proc/meminfo", "MemAvailable") // 1024
    # Huge pages take the bulk quickly, but cannot take what is scattered.
    undo(f"sync; echo 3 >/proc/sys/vm/drop_caches; echo {(available() - 400) // 2} >/proc/sys/vm/nr_hugepages",
         "echo 0 >/proc/sys/vm/nr_hugepages")
    undo(f"mount -t tmpfs -o size=100% ballast {tmp_path}", f"umount {tmp_path}")

    def leave(mebibytes):
        with open(tmp_path / "ballast", "ab") as ballast:
            while (excess := available() - mebibytes) > 0:
                os.posix_fallocate(ballast.fileno(), ballast.seek(0, os.SEEK_END), (excess + 1) // 2 * MIB)
    return leave


@pytest.fixture
def background():
    """Starts kerntop in the background. One that a failed test left would slow all later tests."""
    yield lambda *options: run("--start", "-t", "sched", "-d", 0.1, *options)
    subprocess.run([KERNTOP, "--stop"], capture_output=True, timeout=PATIENCE)


@pytest.fixture
def frozen_disk(undo, tmp_path):
    """A file system of its own, with freeze() and thaw()."""
    class Disk:
        path = tmp_path / "disk"
        image = tmp_path / "disk.img"

        def freeze(self):
            shell(f"fsfreeze -f {self.path}")

        def thaw(self):
            shell(f"fsfreeze -u {self.path}")
    undo(f"modprobe loop; mkdir {Disk.path}; truncate -s 16M {Disk.image}\n"
         f"mkfs.ext4 -q {Disk.image}; mount -o loop {Disk.image} {Disk.path}",
         f"fsfreeze -u {Disk.path} 2>/dev/null || true; umount -l {Disk.path}")
    return Disk()


@pytest.mark.guest_only
@pytest.mark.many_cpus
def test_starting_with_little_memory_kills_nothing(leave_available):
    kills, outcomes = counter("/proc/vmstat", "oom_kill"), {}
    for mebibytes in range(144, 10, -7) if RELEASE else (140, 30):
        leave_available(mebibytes)
        outcomes[mebibytes] = attempt()
    assert counter("/proc/vmstat", "oom_kill") == kills
    assert all(status in (0, 1) and "of memory is left on this machine" in told for status, told in outcomes.values()), outcomes
    most, least = outcomes[max(outcomes)], outcomes[min(outcomes)]
    assert most[0] == 0 and "left out" in most[1] and least[0] == 1 and "another process killed" in least[1], outcomes


@pytest.mark.guest_only
def test_its_own_cgroups_memory_counts_and_streaming_gives_way_when_that_runs_short(cgroups, watch):
    home = cgroups("home", memory_max="40M")
    status, told = attempt(prefix=inside(home))
    assert status == 1 and "is left in cgroup /home" in told
    (home / "memory.max").write_text("400M")
    kerntop = watch("-t", "sched,io", prefix=inside(home))
    assert kerntop.next()["tabs"]["io"]["state"] == "ok"
    status = Path(f"/proc/{kerntop.pid}/status").read_text()
    assert int(re.search(r"VmLck:\s+(\d+)", status)[1]) > 4096 and Path(f"/proc/{kerntop.pid}/oom_score_adj").read_text() == "0\n"
    (home / "memory.max").write_text(str(int((home / "memory.current").read_text()) + 8 * MIB))
    frame = kerntop.until(lambda frame: frame["tabs"]["io"]["state"] == "unavailable")
    assert "is left in cgroup /home" in frame["tabs"]["io"]["reason"] and rows([kerntop.next()], "sched")
    kerntop.stop()
    assert counter(home / "memory.events", "oom_kill") == 0


@pytest.mark.guest_only
def test_it_refuses_to_take_a_cgroup_past_memory_high(cgroups):
    home = cgroups("home", memory_high="15M")
    status, told = attempt(prefix=inside(home))
    assert status == 1 and "below its memory.high" in told and counter(home / "memory.events", "high") == 0


@pytest.mark.guest_only
def test_too_few_pids_are_named_and_stopping_needs_none(cgroups, watch, tmp_path):
    shell("echo +pids >/sys/fs/cgroup/cgroup.subtree_control")
    crowded = cgroups("crowded")
    for most in range(2, 20) if RELEASE else (4, 9):
        (crowded / "pids.max").write_text(str(most))
        status, told = attempt(prefix=inside(crowded))
        assert status in (0, 1) and (f"pids.max of cgroup /crowded is {most}" in told or (most > 9 and not told)), told
    (crowded / "pids.max").write_text("max")
    kerntop = watch("-t", "sched", "--record", tmp_path / "last.kt", prefix=inside(crowded))
    (crowded / "pids.max").write_text("1")
    kerntop.process.terminate()
    assert kerntop.finish() == frames_of("-i", tmp_path / "last.kt")


@pytest.mark.guest_only
@pytest.mark.sweep
def test_a_frozen_disk_holds_up_only_what_is_written_to_it(frozen_disk, background, terminal, tmp_path):
    terminal.start("-t", "sched", "-d", 0.1, "--record", frozen_disk.path / "tui.kt").expect(" live")
    background("--format", "json", "-o", frozen_disk.path / "log", "--record", tmp_path / "well.kt")
    frozen_disk.freeze()
    terminal.expect("is held up")
    assert "is held up" in eventually(lambda: run("--print").stderr)
    recorded = len(frames_of("-i", tmp_path / "well.kt", "--rows", 1))
    eventually(lambda: len(frames_of("-i", tmp_path / "well.kt", "--rows", 1)) > recorded + 35)
    clock = re.search(r"\d\d:\d\d:\d\d", terminal.screen())[0]
    terminal.expect_gone(clock)

    terminal.press("q").expect("the recording in", "lacks the last", "status 1")
    assert re.search("log lacks the last .*, because its disk takes no writes", run("--stop", status=1).stderr)
    frozen_disk.thaw()
    assert frames_of("-i", frozen_disk.path / "tui.kt", "--rows", 1)


@pytest.mark.guest_only
def test_stop_fails_after_the_recordings_disk_filled(undo, background, tmp_path):
    undo(f"mount -t tmpfs -o size=4k small {tmp_path}", f"umount {tmp_path}")
    background("--record", tmp_path / "full.kt")
    eventually(lambda: "No space left" in run("--print").stderr)
    done = run("--stop", status=1)
    assert "No space left on device" in done.stderr and "[sched]" in done.stdout


def test_a_reader_that_stops_and_ctrl_s_leave_the_recording_going(workload, terminal, tmp_path):
    options = ["-t", "sched", "-p", workload("idle", 200).pid, "-d", 0.1, "--record"]

    def recorded(name):
        done = subprocess.run([KERNTOP, "-i", tmp_path / name, "-t", "sched", "--format", "csv", "-g", "comm"],
                              capture_output=True, text=True)
        return done.stdout.count("\n")
    with subprocess.Popen(words([KERNTOP, "--format", "json", *options, tmp_path / "piped.kt"]), stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as unread:
        terminal.start(*options, tmp_path / "paused.kt").expect(" live")
        terminal.press("C-s")
        eventually(lambda: min(recorded("piped.kt"), recorded("paused.kt")) > 60)
        unread.terminate()
        assert unread.wait(PATIENCE) == 1 and "the output lacks the last" in unread.stderr.read()
    terminal.press("C-q", "q").expect("status 0")


def test_its_priority_is_raised_but_not_its_commands(workload, watch):
    own, target = os.getpriority(os.PRIO_PROCESS, 0), workload("idle", 0)
    for options, expected in (([], -15), (["--keep-priority"], own)):
        kerntop = watch("-t", "sched", "-p", target.pid, *options)
        assert {os.getpriority(os.PRIO_PROCESS, int(tid)) for tid in os.listdir(f"/proc/{kerntop.pid}/task")} == {expected}
        assert os.sched_getscheduler(kerntop.pid) == os.SCHED_OTHER
    report = "nice; ulimit -Sn; cat /proc/self/oom_score_adj; grep VmLck /proc/self/status"
    limited = ["prlimit", "--nofile=500:"]
    assert run("-t", "sched", "--", "sh", "-c", report, prefix=limited).stderr == shell(f"{' '.join(limited)} sh -c '{report}'")


def test_files_and_folders_may_be_rotated_under_it(workload, programs, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    kerntop = programs(KERNTOP, "-t", "sched", "-p", workload("idle", 0).pid, "-d", 0.1, "--format", "csv",
                       "-o", logs / "log.csv", "--record", logs / "night.kt", "--record-limit", "1M")

    def begins_anew():
        eventually(lambda: all((logs / name).exists() and (logs / name).stat().st_size > 600
                               for name in ("log.csv", "night.kt")))
        kerntop.process.send_signal(signal.SIGSTOP)
        replayed = run("-i", logs / "night.kt", "--format", "csv")
        kerntop.process.send_signal(signal.SIGCONT)
        assert "damaged" not in replayed.stderr and replayed.stdout.count("workload") > 0
        assert (logs / "log.csv").read_text().startswith("time,interval_ns,process")
    begins_anew()
    for rotation in ("truncate -s 0 log.csv night.kt", "mv log.csv old.csv; mv night.kt old.kt",
                     "mv log.csv old.csv; mv night.kt old.kt; touch log.csv night.kt", "mv ../logs ../older; mkdir ../logs"):
        shell(f"cd {logs}; {rotation}")
        begins_anew()
    kerntop.stop()


@pytest.mark.guest_only
def test_a_step_of_the_wall_clock_changes_no_duration(programs, undo, tmp_path):
    kerntop = programs(KERNTOP, "--format", "json", "-t", "sched", "--rows", 1, "-d", 0.5, "--time", 3,
                       "--record", tmp_path / "step.kt")
    kerntop.next()
    undo("date -s '-1 hour'", "date -s '+1 hour'")
    live = kerntop.finish()
    assert total(live, "interval_ns") == pytest.approx(3 * SECOND, abs=SECOND / 2)
    later = frames_of("-i", tmp_path / "step.kt", "--rows", 1, "--from", f"+{live[0]['interval_ns'] / SECOND + 0.001}s")
    assert later == live[1:]


@pytest.mark.guest_only
@pytest.mark.release
def test_a_machine_wedged_three_ways_has_all_three_named(workload, cgroups, frozen_disk, programs, terminal, tmp_path):
    small = cgroups("small", memory_max="8M")
    workload("thrash", tmp_path / "index", 8192, cgroup=small).go()
    # The first pass over the file is no thrash yet.
    eventually(lambda: counter(small / "memory.stat", "workingset_refault_file") > 1000)
    for _ in range(4):
        workload("spin", 1, 10_000).go()
    frozen_disk.freeze()
    programs("touch", frozen_disk.path / "victim")
    terminal.resize(160, 40)
    terminal.start("--record", frozen_disk.path / "wedged.kt")
    # Under emulation, with a small share of the CPUs, the verifier alone can take longer than the usual patience.
    terminal.wait_for(lambda screen: "Waiting for the first frame" not in screen, patience=5 * PATIENCE)
    terminal.expect("is held up", "[memory.max]", "[fsfreeze]")
    terminal.press("8", "g", "a")
    terminal.wait_for(lambda screen: all(re.search(f" {cause} ", screen) for cause in ("cpu", "memory", "lock")))
    terminal.press("q").expect("lacks the last", "status 1")
    frozen_disk.thaw()
