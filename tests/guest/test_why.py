import os
import re
import time
from pathlib import Path

import pytest

from harness import LINUX_5_10, NOBODY, SECOND, all_well, alarms, descendants, eventually, frames_of, rows, run, shell, total

STALLS = ("cpu_wait_ns", "throttled_ns", "lock_wait_ns", "reclaim_ns", "fault_wait_ns", "io_wait_ns", "other_wait_ns")


def stuck_frame(kerntop, waiters):
    return kerntop.until(lambda frame: total(rows([frame], "stuck"), "waiters") == waiters)


def test_a_wait_for_a_kernel_lock_is_lock_time_and_its_holders_doing(holder, workload, watch):
    writers = workload("writers", holder.path, 8)
    kerntop = watch("-t", "why,stuck,blame", "-p", writers.pid)
    holder.go().next()
    began = time.monotonic()
    writers.go()
    stuck_frame(kerntop, 8)
    time.sleep(max(0, began + 4 - time.monotonic()))
    holder.go()
    waits = writers.next()["waits_ns"]
    frames = kerntop.stop()
    found = rows(frames, "why")
    # Without contention tracepoints, only a tick tells a lock from another wait, so a wait's two ends are other waits.
    ends_ns = total(found, "other_wait_ns") if LINUX_5_10 else 0
    assert total(found, "lock_wait_ns") + ends_ns == pytest.approx(sum(waits), rel=0.05)
    assert ends_ns < len(waits) * (max(frame["interval_ns"] for frame in frames) + SECOND / 10)
    assert total(rows(frames, "blame", pid=holder.pid, certain=True), "caused_ns") > 0.8 * sum(waits)
    assert frames[0]["headline"].startswith("Nothing is seen to be wrong" if LINUX_5_10 else "Nothing is stalled")


def statistic(folder, name):
    return int(dict(line.split() for line in (folder / "cpu.stat").read_text().splitlines())[name])


@pytest.mark.guest_only
@pytest.mark.parametrize("limited", ["own group", "parent"])
@pytest.mark.sweep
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
@pytest.mark.sweep
def test_thrashing_shows_faults_and_reclaim_and_enter_leads_to_the_file(workload, watch, cgroups, terminal, tmp_path):
    path = tmp_path / "index"
    thrasher = workload("thrash", path, 8192, cgroup=cgroups("small", memory_max="8M")).go()
    kerntop = watch("-t", "why,faults", "-p", thrasher.pid, "--cumulative", "-g", "cgroup")
    frame = kerntop.until(lambda frame: total(rows([frame], "why"), "reclaim_ns") > SECOND / 100)
    row, = rows([frame], "why", name="/small", memory_limit_bytes=8 << 20)
    assert row["fault_wait_ns"] > 0.3 * frame["interval_ns"] and row["refaults"] >= 0 and "memory_pressure" in row
    assert f"in major faults, mostly on {path}" in frame["headline"], frame["headline"]
    kerntop.stop()

    terminal.start("-t", "why,faults").expect(f"workload {thrasher.pid} spent", "in major faults")
    # Enter follows the first row's main stall, which is the CPU for as long as kerntop starts.
    terminal.wait_for(lambda screen: re.search(rf"MOSTLY.*\n ▸ workload {thrasher.pid} .* FAULT ", screen))
    terminal.press("Enter").expect("[4 Faults]", "/index", f"process:workload {thrasher.pid}")
    terminal.press("Escape").expect("[1 Why]")
    terminal.press("g", "c", "i").expect("cgroup /small", "memory_limit 8.0M", "refaults")
    terminal.press("q").expect("status 0")


@pytest.mark.guest_only
@pytest.mark.sweep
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
@pytest.mark.sweep
def test_frames_keep_coming_while_mmap_lock_hangs(workload, programs, watch, undo, tmp_path):
    victim = workload("hang-mmap", tmp_path / "mapped")
    kerntop = watch("-p", victim.pid)
    undo("fsfreeze -f /scratch", "fsfreeze -u /scratch")
    victim.go()
    kerntop.until(lambda frame: any(row["name"] == "mmap_lock" for row in descendants(rows([frame], "stuck"), "lock")))

    def blocked_reader():
        reader = programs("cat", f"/proc/{victim.pid}/cmdline")
        if eventually(lambda: re.search(r"State:\t([DZ])", Path(f"/proc/{reader.pid}/status").read_text()))[1] == "D":
            return reader
        # On Linux 5.10, readers pass the waiting writers until one of those has spun in vain. This is one more writer.
        programs("sh", "-c", f"echo 5 >/proc/{victim.pid}/clear_refs")
        return None
    ps = eventually(blocked_reader)
    kerntop.catch_up()
    for _ in range(3):
        assert all_well(kerntop.next())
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


SENDING_TO_ITSELF = """
import socket, sys
listener = socket.create_server(("127.0.0.1", 0))
sender = socket.create_connection(listener.getsockname())
receiver, _ = listener.accept()
print("{}", flush=True)
sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while True:
    for _ in range(int(sys.argv[1])):
        sender.send(b"x")
    receiver.recv(4096)
"""


def test_softirqs_that_a_process_raises_itself_are_its_work(programs, watch):
    sender = programs("/usr/bin/python3", "-c", SENDING_TO_ITSELF, 1)
    sender.next()
    frames = watch("-t", "why,blame", "-p", sender.pid, "-n", 4).finish()
    # Delivery takes about a third of its time.
    assert total(rows(frames, "blame", name="[interrupts]"), "caused_ns") < total(rows(frames, "why"), "work_ns") / 8


@pytest.mark.guest_only
@pytest.mark.sweep
def test_so_are_those_that_the_kernel_puts_off_to_its_own_thread(programs, watch, undo):
    rules = "".join(f"tcp dport {port} drop; " for port in range(1, 2500))
    undo(f"nft -f - <<<'table ip slow {{ chain in {{ type filter hook input priority 0; {rules} }}; }}'",
         "nft delete table ip slow")
    sender = programs("taskset", "-c", 1, "python3", "-c", SENDING_TO_ITSELF, 64)
    sender.next()

    def is_put_off():
        # A softirq that is interrupted by a wake-up leaves the rest to the thread.
        shell("timeout 0.5 taskset -c 1 sh -c 'while :; do sleep 0.001; done' || true")
        return int(shell("ps -o times= -C ksoftirqd/1")) >= before + 2
    before = int(shell("ps -o times= -C ksoftirqd/1"))
    # Later kernels let the sender go on with its own.
    if os.uname().release.startswith(("5.", "6.1.")):
        # With one packet to a round, there is nearly always a rest to leave.
        undo("sysctl -q net.core.netdev_budget=1 net.core.dev_weight=1",
             "sysctl -q net.core.netdev_budget=300 net.core.dev_weight=64")
        eventually(is_put_off)
    frames = watch("-t", "why,blame", "-p", sender.pid, "-n", 4, delay=1).finish()
    assert total(rows(frames, "blame", name="[interrupts]"), "caused_ns") < total(frames, "interval_ns") / 5
    assert not [sentence for frame in frames for sentence in alarms(frame)]
