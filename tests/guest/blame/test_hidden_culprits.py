"""Culprits that send the victim's device no request of their own. All begin before kerntop does."""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import MIB, PATIENCE, eventually, frames_of, rows, shell, total
from scenes import LEVELS, Scene, flatten

pytestmark = pytest.mark.guest_only

TABS = ("-t", "why,stuck,blame,disk", "-g", LEVELS)


def tell(scene, victim, pattern):
    """Checks that a warning says it, and that none puts the wait down to the victim."""
    sentences = [each for each in scene.sentences(victim) if each.startswith(victim)]
    assert any(re.search(pattern, each) for each in sentences), scene.sentences(victim, ("note", "warning", "critical"))
    assert scene.blame(victim, cause="disk", culprit=victim) < 0.5 * scene.blame(victim, cause="disk")


def number_of(disk):
    return Path(f"/sys/block/{disk}/dev").read_text().strip()


def read_directly(scene, name, device, cgroup=None):
    scene.run(name, "dd", f"if={device}", "of=/dev/null", "bs=4k", "iflag=direct", cgroup=cgroup)


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("layers")) as scene:
        shell("modprobe -a dm-delay raid1")
        capped, costly, delayed, mirror = (scene.loop_device(number, 512) for number in range(4, 8))
        scene.change("echo 200000 >/proc/sys/dev/raid/speed_limit_min", "echo 1000 >/proc/sys/dev/raid/speed_limit_min")
        scene.change("mdadm --create /dev/md0 --run --quiet --level=1 --raid-devices=2 --metadata=1.2 --bitmap=none "
                     f"/dev/{mirror} /dev/vdc", "mdadm --stop --quiet /dev/md0 && mdadm --zero-superblock /dev/vdc")
        batch = scene.cgroup("batch", io_max=f"{number_of(capped)} riops=10")
        qos, model = (f"/sys/fs/cgroup/io.cost.{name}" for name in ("qos", "model"))
        scene.change(f"echo {number_of(costly)} ctrl=user rbps=81920 rseqiops=20 rrandiops=20 >{model} && "
                     f"echo {number_of(costly)} enable=1 ctrl=user min=100 max=100 >{qos}",
                     f"echo {number_of(costly)} enable=0 >{qos}")
        volumes = [scene.volume("orders", f"linear /dev/{capped} 0"), scene.volume("logs", f"delay /dev/{costly} 0 1"),
                   scene.volume("old", f"delay /dev/{delayed} 0 400")]
        read_directly(scene, "report", volumes[0], batch)
        read_directly(scene, "export", volumes[1], scene.cgroup("thrifty"))
        read_directly(scene, "search", volumes[2])
        scene.run("db", "dd", "if=/dev/zero", "of=/dev/md0", "bs=4k", "seek=120000", "oflag=direct")
        eventually(lambda: re.search(r"resync *= *[1-9]", Path("/proc/mdstat").read_text()))
        scene.record(3, *TABS)
    return scene


def test_a_raid_resync_is_the_culprit(layers):
    tell(layers, "db", r"on md0, .*behind the RAID resync of md0")


def test_limits_on_the_disk_below_a_volume_are_the_culprits(layers):
    tell(layers, "report", r"on vg0/orders, .*because of io.max of loop4 riops=10 in cgroup /batch")
    tell(layers, "export", r"on vg0/logs, .*because of io.cost in cgroup /thrifty")


def test_a_slow_device_is_the_culprit_of_its_only_user(layers):
    tell(layers, "search", r"because of disk vg0/old, which takes \d+ms a request")


def start_database(scene, slow):
    scene.start("db", "commit", slow / "log", cgroup=scene.cgroup("db"))


@pytest.mark.sweep
def test_a_writer_is_blamed_through_a_loop_device(tmp_path):
    with Scene(tmp_path) as scene:
        slow, inner = scene.mount_slow_disk(), tmp_path / "inner"
        scene.change(f"modprobe loop && truncate -s 80M {slow}/image && mkfs.ext4 -q {slow}/image && mkdir {inner} && "
                     f"mount -o loop,noinit_itable {slow}/image {inner}", f"umount {inner}")
        scene.run("archiver", "fio", "--name=archive", f"--filename={inner}/archive", "--rw=write", "--bs=256k", "--size=32M",
                  "--fsync=32", "--thread", "--time_based", "--runtime=600", "--output=/dev/null")
        eventually(lambda: (inner / "archive").exists() and int(Path("/sys/block/loop0/stat").read_text().split()[6]) > 40000)
        start_database(scene, slow)
        scene.record(4, *TABS)
    assert any(re.search(r"on vdc, .*behind archiver", each) for each in scene.sentences("db"))
    named = {each["culprit"]["name"] for each in flatten(rows(scene.frames, "blame", pid=scene.pids["db"]))
             if each["cause"]["name"] == "disk"}
    assert named <= {"archiver", "db", "[unknown]"} and scene.blame("db", culprit="[unknown]") < 0.2 * scene.blame("db")


@pytest.mark.sweep
def test_a_buffered_copy_that_began_earlier_is_named_in_every_frame(tmp_path):
    with Scene(tmp_path) as scene:
        slow = scene.mount_slow_disk(400)
        start_database(scene, slow)
        scene.run("backup", "dd", "if=/dev/zero", f"of={slow}/dump", "bs=1M", "count=330", "conv=fsync", "status=none",
                  cgroup=scene.cgroup("cron"))
        eventually(lambda: (slow / "dump").exists() and (slow / "dump").stat().st_size > 200 * MIB
                   and int(Path("/sys/block/vdc/inflight").read_text().split()[1]) > 8)
        scene.record(4, *TABS)
    for frame in scene.frames:
        assert scene.blame("db", [frame], culprit="backup") > 0.7 * scene.blame("db", [frame], cause="disk") > 0
    written = [each for each in flatten(rows(scene.replay("-t", "disk", "-g", "device,process"), "disk", name="vdc"))]
    assert total([each["leaf"] for each in written if each["process"]["name"] == "backup"], "bytes") >= \
        0.9 * total([each["leaf"] for each in written], "bytes")


# FOLDER: changes nothing of a mount, again and again. That takes the lock which the flusher shares while it writes.
REMOUNT = """
import ctypes, sys, time
MS_REMOUNT = 32
while ctypes.CDLL(None).mount(None, sys.argv[1].encode(), None, MS_REMOUNT, None) == 0:
    time.sleep(0.05)
"""


@pytest.mark.sweep
@pytest.mark.not_on_real_time
def test_a_flusher_that_holds_a_lock_is_not_the_culprit_but_its_writer_is(tmp_path):
    with Scene(tmp_path) as scene:
        slow = scene.mount_slow_disk(400)
        scene.change("sysctl -q vm.dirty_background_bytes=8000000", "sysctl -q vm.dirty_background_ratio=10")
        scene.run("backup", "fio", "--name=dump", f"--filename={slow}/dump", "--rw=write", "--bs=1M", "--size=300M",
                  "--fallocate=none", "--invalidate=0", "--thread", "--time_based", "--runtime=600", "--output=/dev/null")
        eventually(lambda: int(Path("/sys/block/vdc/inflight").read_text().split()[1]) > 8)
        scene.run("agent", "python3", "-IS", "-c", REMOUNT, slow)
        eventually(lambda: "\tD (" in Path(f"/proc/{scene.pids['agent']}/status").read_text())

        # The writer takes that lock too, when space runs short.
        def behind_flusher(frame):
            return [each for each in frame["findings"] if re.search(r"^agent .*held by kworker.*waits for", each["sentence"])]
        kerntop = scene.watch(*TABS)
        scene.frames = [kerntop.seen[0] if behind_flusher(kerntop.seen[0]) else kerntop.until(behind_flusher)]
    finding, = behind_flusher(scene.frames[0])
    assert finding["culprit"]["pid"] == scene.pids["backup"] and "on disk vdc, behind backup" in finding["sentence"]
    assert scene.blame("agent", cause="lock", culprit="backup") > 0.8 * scene.blame("agent", cause="lock")


@pytest.mark.sweep
def test_all_kills_under_oom_group_are_put_down_to_the_cgroups_limit(tmp_path):
    with Scene(tmp_path) as scene:
        shop = scene.cgroup("shop", memory_max="64M")
        (shop / "memory.oom.group").write_text("1")
        scene.start("cache", "grow", 40, cpu=0, cgroup=shop).go()
        for number in range(20):
            scene.run(f"member{number}", "sleep", 1000, cgroup=shop)
        eventually(lambda: int((shop / "memory.current").read_text()) > 40 * MIB)
        importer = scene.start("importer", "grow", 40, cpu=1, cgroup=shop)
        kerntop = scene.watch("-t", "why,blame")
        importer.go().finish(-9)
        eventually(lambda: "populated 0" in (shop / "cgroup.events").read_text())
        kerntop.catch_up()
        kerntop.next()
        scene.frames = kerntop.stop()
    kills = [event for frame in scene.frames for event in frame.get("events", []) if event["kind"] == "oom_kill"]
    assert len(kills) == 22 and {(kill["limit_bytes"], kill["constraint"]) for kill in kills} == {(64 * MIB, "memory.max")}
    assert len({finding["id"] for frame in scene.frames for finding in frame["findings"] if finding["kind"] == "oom_kill"}) == 1


# MIB PAUSE: writes to each page of that many mebibytes, with a pause after each mebibyte, round and round.
CYCLE = """
import mmap, sys, time
memory = mmap.mmap(-1, int(sys.argv[1]) << 20, flags=mmap.MAP_PRIVATE)
while True:
    for start in range(0, len(memory), 1 << 20):
        memory[start:start + (1 << 20):4096] = b"x" * 256
        time.sleep(float(sys.argv[2]))
"""


@pytest.mark.sweep
def test_under_swap_thrash_the_victim_waits_behind_the_hog_and_not_the_other_way(tmp_path):
    def major_faults(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().split()[11])

    def mebibytes(pid, *fields):
        status = Path(f"/proc/{pid}/status").read_text()
        return sum(int(re.search(rf"{field}:\s+(\d+)", status)[1]) for field in fields) // 1024
    with Scene(tmp_path) as scene:
        scene.change("swapon /dev/vdb", "swapoff /dev/vdb")
        available = int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) // 1024
        kerntop = scene.watch(*TABS, "-d", 2)
        scene.run("hog", "python3", "-IS", "-c", CYCLE, available + 100, 0)
        scene.run("victim", "python3", "-IS", "-c", CYCLE, 200, 0.2)
        victim = scene.pids["victim"]
        eventually(lambda: mebibytes(victim, "RssAnon", "VmSwap") >= 200, 4 * PATIENCE)
        # A victim that goes round faster than the hog keeps its memory, so it rests until the kernel has taken some.
        os.kill(victim, signal.SIGSTOP)
        eventually(lambda: mebibytes(victim, "VmSwap") > 50, 4 * PATIENCE)
        os.kill(victim, signal.SIGCONT)
        kerntop.catch_up()
        faults = major_faults(victim)
        scene.frames = [kerntop.next() for _ in range(5)]
        # Only a part of the victim's memory is swapped out at a time, and the frames must cover one.
        deadline = time.monotonic() + 4 * PATIENCE
        while major_faults(victim) < faults + 200:
            assert time.monotonic() < deadline
            scene.frames.append(kerntop.next())
        scene.frames.append(kerntop.next())
    behind_victim = sum(scene.blame("hog", cause=cause, culprit="victim") for cause in ("memory", "disk"))
    assert behind_victim < 0.1 * scene.blame("hog"), scene.sentences("hog")
    assert scene.blame("victim", cause="memory", culprit="hog") > 0.5 * scene.blame("victim", cause="memory") > 0


@pytest.mark.two_nodes
def test_a_kill_for_a_cpusets_nodes_is_put_down_to_it(tmp_path):
    with Scene(tmp_path) as scene:
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpuset")
        importer = scene.start("importer", "grow", 1500, cgroup=scene.cgroup("pinned", cpuset_mems=1))
        kerntop = scene.watch("-t", "why,blame")
        importer.go().finish(-9)
        frame = kerntop.until(lambda frame: frame["events"])
        scene.frames = frames_of("-n", 1, "-t", "why,blame")
    assert frame["events"][0]["constraint"] == "cpuset" and "cpuset.mems" in frame["headline"]
    # One that starts later has only the kernel's log to go by.
    assert {each["culprit"]["name"] for each in scene.frames[0]["findings"] if each["kind"] == "oom_kill"} == {"cpuset.mems"}
