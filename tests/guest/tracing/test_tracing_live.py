"""Inputs on which live tracing is easily wrong."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import KERNTOP, MIB, RELEASE, Program, descendants, eventually, lost, rows, shell, total, words

INSTANCES = Path("/sys/kernel/tracing/instances")


def ready(programs, script, *arguments):
    """Starts Python, which says {} and waits for a line at each call of pause()."""
    head = "import os, sys\ndef pause():\n    os.write(1, b'{}\\n')\n    os.read(0, 1)\n"
    program = programs("/usr/bin/python3", "-ISc", head + script, *arguments)
    program.next()
    return program


def state(frame, tab):
    return frame["tabs"][tab]["state"], frame["tabs"][tab].get("reason", "")


def test_both_sources_count_interrupted_reads_and_a_second_threads_exec(workload, watch):
    interrupted, execs, kinds = workload("interrupted", 20), workload("second-exec", 200), workload("anonymous", 30)
    pids = f"{interrupted.pid},{execs.pid},{kinds.pid}"
    streamed = watch("-t", "io", "-p", pids, "--cumulative", delay=1)
    in_kernel = watch("-t", "io", "-p", pids, "--cumulative", "--io-source", "bpf", "-g", "process,syscall,error,file", delay=1)
    for program in (interrupted, execs, kinds):
        program.go().finish()
    for source in (streamed, in_kernel):
        last = source.stop()[-1:]
        assert state(last[0], "io")[0] == "ok"
        row, = rows(last, "io", pid=interrupted.pid)
        assert (row["reads"], row["read_errors"], row["read_requested_bytes"]) == (20, 20, 140) and row["wait_ns"] > 0
        assert [each["name"] for each in descendants([row], "error")] == ["EINTR"]
        row, = rows(last, "io", pid=execs.pid)
        assert [call["reads"] for call in row["children"] if call["name"] == "readv"] == [400]
    files = descendants(rows(last, "io", pid=kinds.pid), "file")
    assert {row["name"]: row["reads"] for row in files} == {"[anon] [eventfd]": 30, "[anon] [timerfd]": 60}


def test_a_second_thread_that_called_exec_is_named_as_a_holder(workload, watch, needs, tmp_path):
    needs(Path("/proc/sys/vm/unprivileged_userfaultfd").exists(), "userfaultfd")
    holder = workload("second-exec", 0, "hold-itself", tmp_path / "locked")
    writers = workload("writers", tmp_path / "locked", 1)
    kerntop = watch("-t", "locks", "-p", f"{holder.pid},{writers.pid}", "-g", "lock,owner", "--cumulative")
    holder.go().next()
    writers.go()
    eventually(lambda: any("\tD" in path.read_text() for path in Path(f"/proc/{writers.pid}/task").glob("*/status")))
    holder.go()
    frame = kerntop.until(lambda frame: rows([frame], "locks", name="i_rwsem"))
    owner, = rows([frame], "locks", name="i_rwsem")[0]["children"]
    assert (owner["pid"], owner["exited"], owner["certain"]) == (holder.pid, False, True)


def test_rss_growth_adds_up_to_the_change_in_rss(programs, watch):
    program = ready(programs, "pause()\nblock = b'x' * (32 << 20)\npause()\ndel block\npause()")
    kerntop = watch("-t", "memory", "-p", program.pid, delay=0.1)
    first, = rows(kerntop.seen, "memory")
    assert first["rss_growth_bytes"] == 0
    halfway = first["rss_bytes"] + 16 * MIB
    for grown in (True, False):
        program.go().next()
        frame = kerntop.until(lambda frame: (total(rows([frame], "memory"), "rss_bytes") > halfway) == grown)
        growth = total(rows(kerntop.seen, "memory"), "rss_growth_bytes")
        assert growth == total(rows([frame], "memory"), "rss_bytes") - first["rss_bytes"]
    program.go().finish()
    assert total(rows(kerntop.stop(), "memory"), "rss_growth_bytes") == -first["rss_bytes"]


def test_more_files_than_are_remembered_all_keep_their_names(workload, watch):
    count = 9000
    program = workload("many-files", count)
    kerntop = watch("-t", "io", "-p", program.pid, "--io-source", "bpf", "-g", "file", "--rows", 2 * count, delay=1)
    program.go().finish()
    frames = kerntop.stop()
    named = [row for row in rows(frames, "io") if row["name"].startswith("[shmem] memfd:file")]
    assert lost(frames, "io") == 0 and len({row["name"] for row in named}) == count


def test_a_buffer_that_overflows_is_not_blamed_on_another_tool(programs, watch):
    program = ready(programs, "zeros = os.open('/dev/zero', 0)\nwhile True:\n    pause()\n    for _ in range(1000):\n"
                              "        os.pread(zeros, 1, 0)")
    kerntop = watch("-t", "io,memory", "-p", program.pid, "--buffer-size", "8K", delay=0.1)
    kerntop.process.send_signal(signal.SIGSTOP)
    program.go().next()
    kerntop.process.send_signal(signal.SIGCONT)
    program.go().next()
    kerntop.until(lambda frame: lost(kerntop.seen, "io") > 0)
    assert not any("another tool" in state(frame, tab)[1] for frame in kerntop.stop() for tab in ("io", "memory"))


def test_running_out_of_descriptors_is_not_taken_for_a_missing_event(workload):
    program = workload("idle", 0)
    reasons = set()
    for limit in range(64, 15, -1) if RELEASE else (36, 28):
        done = subprocess.run(words(["prlimit", f"--nofile={limit}", KERNTOP, "--format", "json", "-n", 1, "-d", 0.1,
                                     "-t", "io,memory", "-p", program.pid]), capture_output=True, text=True)
        assert done.returncode in (0, 1)
        reasons |= {done.stderr} | {state(json.loads(line), tab)[1] for line in done.stdout.splitlines()
                                    for tab in ("io", "memory")}
    assert len(reasons - {""}) > 0 and all("ulimit -n" in reason for reason in reasons - {""}), reasons


def test_a_process_that_gives_up_root_changes_its_user(programs, watch):
    program = ready(programs, "pause()\nos.setuid(65534)\npause()")
    everyone = watch("-t", "sched", "-p", program.pid, "-g", "user")
    assert [row["name"] for row in rows(everyone.seen, "sched")] == ["root"]
    program.go().next()
    everyone.until(lambda frame: [row["name"] for row in rows([frame], "sched")] == ["nobody"])


@pytest.mark.guest_only
def test_a_task_that_hangs_while_exiting_stays_listed(programs, watch, tmp_path):
    shell(f"cd {tmp_path}; truncate -s 16M disk; mkfs.ext4 -q disk; mkdir at; modprobe loop; mount -o loop disk at")
    at = tmp_path / "at"
    early, late = (programs("sh", "-c", f"exec 3>{at}/{name}; rm {at}/{name}; echo {{}}; read line") for name in "ab")
    try:
        early.next(), late.next()
        shell(f"fsfreeze -f {at}")
        early.go()
        eventually(lambda: "\tD" in Path(f"/proc/{early.pid}/status").read_text())
        kerntop = watch("-t", "sched", "-p", f"{early.pid},{late.pid}", delay=0.2)
        late.go()

        def hung(frame):
            return [row["pid"] for row in rows([frame], "sched", exited=False) if row["uninterruptible_ns"] > 0]
        kerntop.until(lambda frame: len(hung(frame)) == 2)
        # Longer than an exited task is remembered.
        for _ in range(12):
            frame = kerntop.next()
        assert sorted(hung(frame)) == sorted([early.pid, late.pid])
    finally:
        shell(f"fsfreeze -u {at} || true")
        early.kill(), late.kill()
        shell(f"umount {at}")


@pytest.mark.guest_only
def test_what_another_tool_does_to_the_instance_is_flagged_and_undone(programs, watch):
    program = ready(programs, "while True:\n    pause()\n    os.pread(os.open('/dev/zero', 0), 5, 0)")
    kerntop = watch("-t", "io", "-p", program.pid, "-g", "syscall", delay=0.2)
    instance, = INSTANCES.glob(f"kerntop-{kerntop.pid}-*")
    for file, text in [("tracing_on", "0"), ("set_event", ""), ("events/syscalls/sys_exit_pread64/filter", "ret < 0"),
                       ("trace_clock", "counter"), ("set_event_pid", "1"), ("tracing_cpumask", "0"), ("trace", "")]:
        kerntop.catch_up()
        assert state(kerntop.next(), "io")[0] == "ok"
        (instance / file).write_text(text)
        flagged = kerntop.until(lambda frame: state(frame, "io")[0] == "degraded")
        assert re.search(f"another tool (changed {file}|read or emptied)", state(flagged, "io")[1])
        kerntop.until(lambda frame: state(frame, "io")[0] == "ok")
        program.go().next()
        assert rows([kerntop.until(lambda frame: rows([frame], "io", name="pread64"))], "io", name="pread64")[0]["bytes"] == 5


@pytest.mark.guest_only
def test_collapsed_and_migrated_pages_stay_with_their_owner(workload, watch, undo):
    huge = "/sys/kernel/mm/transparent_hugepage/khugepaged"
    undo(f"echo 10 >{huge}/scan_sleep_millisecs", f"echo 10000 >{huge}/scan_sleep_millisecs")
    program = workload("scattered", 16)
    kerntop = watch("-t", "memory", "-p", program.pid, "--buffer-size", "16M")

    def held():
        kerntop.catch_up()
        kerntop.next()
        assert state(kerntop.next(), "memory")[0] == "ok"
        return total(rows(kerntop.seen[-1:], "memory", pid=program.pid), "held_bytes")
    program.go().next()
    assert held() == pytest.approx(16 * MIB, rel=0.02)
    frames_before = program.seen[-1]["frames"]
    shell("echo 1 >/proc/sys/vm/compact_memory")
    moved = [now != before for now, before in zip(program.go().next()["frames"], frames_before)]
    assert sum(moved) > len(moved) / 2
    assert held() == pytest.approx(16 * MIB, rel=0.02)
    program.go().next()
    eventually(lambda: re.search(r"AnonHugePages: +16384", Path(f"/proc/{program.pid}/smaps").read_text()))
    assert held() == pytest.approx(16 * MIB, rel=0.02)
    program.go().next()
    assert held() < MIB / 2


@pytest.mark.guest_only
@pytest.mark.release
def test_holds_that_find_no_room_are_counted(workload, watch, tmp_path):
    holders = [workload("hold", tmp_path / str(index)) for index in range(10)]
    kerntop = watch("-t", "locks", "--lock-holds", "--table-size", 1, "-p", ",".join(str(each.pid) for each in holders))
    for holder in holders:
        holder.go().next()
    frame = kerntop.until(lambda frame: "were not timed" in state(frame, "locks")[1])
    assert frame["tabs"]["locks"]["lost"] > 0


@pytest.mark.guest_only
def test_pods_and_units_are_named_and_filtered(workload, watch, cgroups):
    container = "c0ffee" + "1" * 58
    cgroups("kubepods")
    cgroups("kubepods/pod0b1c2d3e-1111-2222-3333-444455556666")
    in_pod = workload("idle", 0, cgroup=cgroups(f"kubepods/pod0b1c2d3e-1111-2222-3333-444455556666/{container}"))
    in_unit = workload("idle", 0, cgroup=cgroups("web.service"))
    kerntop = watch("-t", "sched", "-g", "container,process")

    def pids(frame, name):
        return [row["pid"] for row in descendants(rows([frame], "sched", name=name), "process")]
    assert pids(kerntop.seen[-1], "web.service") == [in_unit.pid] and pids(kerntop.seen[-1], container[:12]) == [in_pod.pid]
    os.makedirs("/var/log/containers", exist_ok=True)
    link = Path(f"/var/log/containers/db-0_shop_postgres-{container}.log")
    link.symlink_to("/gone")
    try:
        kerntop.until(lambda frame: pids(frame, "shop/db-0/postgres") == [in_pod.pid])
    finally:
        link.unlink()


@pytest.mark.guest_only
def test_a_child_from_before_kerntops_exec_is_watched_and_its_helpers_are_not(programs):
    kerntop = programs("sh", "-c", f'exec 3<&0; cat <&3 >/dev/null & exec {KERNTOP} --format json -d 0.2 -t sched,io')
    frame = kerntop.next()
    children = {int(pid): Path(f"/proc/{pid}/comm").read_text() for pid in shell(f"pgrep -P {kerntop.pid}").split()}
    kerntop.process.stdin.close()
    assert len(children) > 1 and [children[pid] for pid in children if rows([frame], "sched", pid=pid)] == ["cat\n"]


@pytest.mark.cgroup_v1
def test_hybrid_cgroups_go_by_the_memory_hierarchy(tmp_path):
    script = f"""cd {tmp_path}; mkdir old new; mount -t cgroup -o memory none old; mount -t cgroup2 none new
                 grep -q . new/cgroup.controllers; mkdir -p old/hybrid; echo $$ >old/hybrid/cgroup.procs
                 {KERNTOP} --format json -t sched -g cgroup -n 1 -d 0.2 -p $$; true"""
    assert [row["name"] for row in rows(Program(["unshare", "-m", "sh", "-ec", script]).finish(), "sched")] == ["/hybrid"]
