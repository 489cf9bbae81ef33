import os
import re
from pathlib import Path

import pytest

from harness import MIB, REAL_TIME, SECOND, descendants, eventually, frames_of, rows, shell, total
from scenes import FIRST, LEVELS, Scene

TABS = ("-t", "why,sched,blame,disk", "-g", LEVELS)


def tell(headlines, pattern):
    """Checks that the first or the second frame says it, apart from those in which an emulated kerntop hogs the CPU."""
    fair = [headline for headline in headlines if re.search(pattern, headline) or "behind kerntop" not in headline]
    assert any(re.search(pattern, headline) for headline in fair[:2]), headlines


@pytest.fixture(scope="module")
def sleepers(tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("sleepers")) as scene:
        for name in ("first", "second"):
            scene.start(name, "take-turns", scene.folder / "lock")
        scene.start("threads", "share-mutex")
        scene.start("clogged", "clog")
        scene.start("ring", "idle-ring")
        (scene.folder / "data").write_bytes(b"x" * 16384)
        scene.start("aio", "flood", scene.folder / "data", 0)
        scene.start("vfork", "stuck-parent").go()
        misled = scene.start("efault", "stuck-parent", "efault")
        kerntop = scene.watch(*TABS, "-d", 0.5, "-p", ",".join(map(str, scene.pids.values())))
        misled.go()
        eventually(lambda: "State:\tD" in Path(f"/proc/{misled.pid}/status").read_text())
        kerntop.catch_up()
        scene.frames = [kerntop.next() for _ in range(4)][1:]
    return scene


@pytest.mark.short
def test_short_waits_for_a_file_lock_are_lock_time_and_name_the_holder(sleepers):
    assert sleepers.share("first", "why", "lock_wait_ns") > 0.2
    lost = sleepers.blame("first", cause="lock")
    assert sleepers.blame("first", culprit="second", wait="file lock") > 0.9 * lost > 0


@pytest.mark.short
def test_short_waits_for_a_pthread_mutex_are_the_processs_own_doing(sleepers):
    assert sleepers.share("threads", "why", "lock_wait_ns") > 0.4
    assert sleepers.blame("threads", culprit="threads", wait="pthread mutex") > 0.9 * sleepers.blame("threads", cause="lock")


@pytest.mark.short
def test_a_listed_wait_is_never_idle_and_goes_to_the_root_of_its_chain(sleepers):
    assert sleepers.share("clogged", "why", "other_wait_ns") == 1
    assert sleepers.blame("clogged", cause="peer", culprit="reader") == sleepers.blame("clogged") > 0


@pytest.mark.short
def test_idle_loops_of_io_uring_and_libaio_are_idle(sleepers):
    assert sleepers.share("ring", "why", "idle_ns") == sleepers.share("aio", "why", "idle_ns") == 1


@pytest.mark.short
def test_a_vfork_parent_is_stalled_and_a_fault_that_failed_is_over(sleepers):
    assert sleepers.share("vfork", "why", "other_wait_ns") == sleepers.share("efault", "why", "other_wait_ns") == 1


@pytest.mark.not_on_5_10
def test_short_waits_for_a_kernel_lock_name_it_and_what_its_holder_does(tmp_path):
    with Scene(tmp_path) as scene:
        api = scene.start("api", "remap", 128).pid
        scene.start("agent", "age-pages", api)
        kerntop = scene.watch("-t", "blame,locks", "-d", 0.5, "-p", api)
        # A real-time rwsem does not remember its readers.
        holder = "" if REAL_TIME else rf", .*behind agent \d+.*, which is writing /proc/{api}/clear_refs"
        told = f"the mmap_lock of api {api}{holder}"
        eventually(lambda: any(re.search(told, finding["sentence"]) for finding in kerntop.next()["findings"]))


@pytest.fixture(scope="module")
def neighbours(tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("neighbours")) as scene:
        scene.cgroup("pod", cpu_max="10000 100000")
        scene.start("capped", "hog", cpu=1, cgroup=scene.cgroup("pod/app", cpu_max="90000 100000"))
        scene.start("bystander", "hog", "system", cpu=1)
        scene.start("service", "hog", cpu=0)
        scene.start("flicker", "bursts", 0.00002, 0.002, cpu=0)
        scene.start("greedy", "hog", cpu=0)
        scene.start("modest", "hog", cpu=0, nice=5)
        scene.record(5, *TABS)
    return scene


@pytest.mark.guest_only
def test_rivals_share_a_wait_as_they_share_the_cpu_and_the_bystander_gets_nothing(neighbours):
    ran = {name: neighbours.share(name, "sched", "run_ns") for name in ("greedy", "modest", "flicker")}
    blamed = {name: neighbours.blame("service", culprit=name) for name in ran}
    for name in ran:
        assert blamed[name] / sum(blamed.values()) == pytest.approx(ran[name] / sum(ran.values()), abs=0.1)
    assert ran["greedy"] > 2 * ran["modest"] and neighbours.blame("service", culprit="bystander") == 0
    assert blamed["flicker"] < (1.3 * ran["flicker"] + 0.02) * total(neighbours.frames, "interval_ns")
    tell(neighbours.headlines("service"), r"^service \d+ spent \d+% of its time waiting for a CPU, .*behind greedy")
    # Among all processes, it is one hog of several, unless an emulated kerntop takes the CPU from them all.
    assert not [each for each in neighbours.sentences("service")
                if each.startswith("service") and "greedy" in each and "behind kerntop" not in each]


@pytest.mark.guest_only
def test_a_quota_is_named_with_the_ancestor_that_sets_it(neighbours):
    assert neighbours.blame("capped", culprit="[cpu.max]", culprit_cgroup="/pod") == neighbours.blame("capped", cause="quota")
    tell(neighbours.headlines("capped"), r"throttled by cpu.max of 10(\.0)?ms per 100ms in cgroup /pod\b[^/]")


@pytest.mark.guest_only
def test_system_time_and_interrupts_are_told_from_work(neighbours):
    for name, low, high in (("bystander", 0.7, 1), ("greedy", 0, 0.3)):
        assert low <= neighbours.share(name, "sched", "system_ns") / neighbours.share(name, "sched", "run_ns") <= high
    interrupted = neighbours.blame("bystander", culprit="[interrupts]", wait="interrupts")
    ran, worked = (total(rows(neighbours.frames, tab, name="bystander"), measure)
                   for tab, measure in (("sched", "run_ns"), ("why", "work_ns")))
    assert 0 < interrupted <= ran - worked < ran / 2


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("backup")) as scene:
        slow = scene.mount_slow_disk()
        shell(f"dd if=/dev/zero of={slow}/archive bs=1M count=4 conv=fsync status=none")
        shell(f"dd if=/dev/zero of={scene.folder}/table bs=1M count=4 conv=fsync status=none")
        device = os.stat(scene.folder).st_dev
        scene.cgroup("batch", io_max=f"{os.major(device)}:{os.minor(device)} riops=20")
        scene.start("report", "reread", scene.folder / "table", "direct", cgroup=scene.cgroup("batch/job"))
        scene.start("db", "commit", slow / "log")
        scene.start("backup", "flood", slow / "archive", 32)
        scene.record(3, *TABS)
    return scene


@pytest.mark.guest_only
def test_a_backup_through_libaio_is_blamed_for_a_databases_fsync(backup):
    assert backup.blame("db", culprit="backup", device="vdc") > 0.7 * backup.blame("db") > SECOND
    assert backup.blame("db", wait="journal commit", device="vdc") > 0.2 * backup.blame("db")
    assert backup.share("db", "why", "io_wait_ns") > 0.5 and backup.share("backup", "why", "idle_ns") < 0.1
    tell(backup.headlines("db"), r"^db \d+ .* on vdc, .*behind backup \d+, which reads .*/slow/archive at ")


@pytest.mark.guest_only
def test_io_max_is_named_and_its_delay_is_part_of_a_requests_wait(backup):
    tell(backup.headlines("report"), r"because of io.max of vda riops=20 in cgroup /batch\b[^/]")
    assert backup.share("report", "disk", "wait_ns") > 0.6


@pytest.fixture(scope="module")
def shortage(tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("shortage")) as scene:
        slow = scene.mount_slow_disk()
        shell(f"dd if=/dev/zero of={slow}/index bs=1M count=8 conv=fsync status=none")
        scene.cgroup("shop", memory_max="4M")
        scene.start("cache", "reread", slow / "index", cgroup=scene.cgroup("shop/cache"))
        scene.start("swollen", "grow", 64, cgroup=scene.cgroup("soft", memory_high="8M")).go()
        scene.change("echo 2000000 >/proc/sys/vm/dirty_bytes", "echo 20 >/proc/sys/vm/dirty_ratio")
        # An emulated writer that has to wait for a CPU is hardly faster than the disk.
        logger = scene.start("logger", "dirty", slow / "log", 64, nice=-10)
        eventually(lambda: "balance_dirty_pages" in Path(f"/proc/{logger.pid}/stack").read_text())
        doomed = scene.start("doomed", "grow", 64, cgroup=scene.cgroup("hard", memory_max="16M"))
        kerntop = scene.watch(*TABS, "--record", scene.folder / "scene.kt")
        kerntop.next()
        doomed.go().finish(-9)
        kerntop.catch_up()
        kerntop.next()
        scene.frames = kerntop.stop()
    return scene


@pytest.mark.guest_only
@pytest.mark.sweep
def test_memory_limits_and_dirty_throttling_are_named(shortage):
    tell(shortage.headlines("cache"), r"because of memory.max of 4(\.0)?M in cgroup /shop\b[^/]")
    tell(shortage.headlines("swollen"), r"because of memory.high of 8(\.0)?M in cgroup /soft")
    tell(shortage.headlines("logger"), r"in dirty throttling on vdc, .*because of the limit on dirty pages")


@pytest.mark.guest_only
@pytest.mark.sweep
def test_an_oom_kill_is_one_event_and_the_headline(shortage):
    (frame, event), = [(frame, event) for frame in shortage.frames for event in frame.get("events", [])]
    pid = shortage.pids["doomed"]
    assert event.items() >= {"kind": "oom_kill", "pid": pid, "name": "doomed", "cgroup": "/hard", "limit_bytes": 16 * MIB,
                             "trigger_pid": pid}.items()
    assert 12 * MIB < event["rss_bytes"] < 24 * MIB
    assert frame["headline"].startswith(f"The OOM killer killed doomed {pid} at ")
    assert not any("OOM" in headline for headline in shortage.headlines("logger"))


@pytest.mark.guest_only
@pytest.mark.sweep
def test_every_threads_blame_adds_up_to_its_stall_under_stress(programs, tmp_path):
    stress = programs("stress-ng", "-q", "--temp-path", tmp_path, "--cpu", 2, "--switch", 1, "--hdd", 1, "--hdd-bytes", "8M",
                      "--fork", 1, "--flock", 1, "--timeout", 120)
    frames = frames_of("-t", "why,blame", "-g", "thread,culprit", "-n", 3, prefix=FIRST)
    stress.process.terminate()
    stress.process.wait()
    for frame in frames:
        stalls, blames = ({(row["tid"], row["name"]): row[measure]
                           for row in descendants(rows([frame], tab), "thread") if row[measure]}
                          for tab, measure in (("why", "stall_ns"), ("blame", "caused_ns")))
        assert stalls == blames and len(stalls) > 5
    unknown = [row for row in descendants(rows(frames, "blame"), "culprit") if row["name"] == "[unknown]"]
    assert total(unknown, "caused_ns") < 0.3 * total(rows(frames, "blame"), "caused_ns")
