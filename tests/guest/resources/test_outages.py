"""Troubles of the whole machine. Each has begun, or is over, before kerntop starts."""
import re
import time
from pathlib import Path

import pytest

from harness import MIB, NOBODY, SECOND, alarms, eventually, frames_of, shell
from troubles import TROUBLE, first_frame, matching, setting, size_in, the, trouble  # noqa: F401

# flake8 takes each use of the fixture for a new definition.
# flake8: noqa: F811

pytestmark = pytest.mark.guest_only


def small_disk(undo, folder, options=""):
    undo(f"""modprobe loop; mkdir {folder}; truncate -s 16M {folder}.img; mkfs.ext4 -q -m 0 {options} {folder}.img
             mount -o loop,errors=remount-ro {folder}.img {folder}""", f"umount -l {folder}")
    return folder


@pytest.fixture(autouse=True)
def fresh_log():
    shell("dmesg --clear")
    yield
    shell("dmesg --clear")


def test_what_ran_out_and_what_died_is_in_the_first_frame(trouble, cgroups, undo, tmp_path):
    shell("echo +pids >/sys/fs/cgroup/cgroup.subtree_control")
    disk = small_disk(undo, tmp_path / "disk")
    keeper = trouble("keeper", "deleted", disk / "old.log", 6)
    writer = trouble("writer", "blocks", disk / "new.log")
    forker = trouble("forker", "tasks", cgroup=cgroups("crowded", pids_max=12))
    killed = trouble("killed", "hold", "heap", 64, 0, cgroup=cgroups("tight", memory_max=16 * MIB, memory_swap_max=0), wait=False)
    killed.process.wait()
    died = time.time()
    trouble("minder", "supervise", "crasher", "segv", 700)
    shell("echo '<3>Out of memory: Killed process 77 (forged) total-vm:9kB, anon-rss:9kB, file-rss:0kB' >/dev/kmsg")

    frame = first_frame()
    full = the(frame, "exhausted", rf"{disk} has used all .* calls of writer {writer.pid} fail", "critical")
    assert f"keeper {keeper.pid} holds 6.0M of deleted files open, such as {disk}/old.log" in full["sentence"]
    assert "old.log (deleted)" in shell(full["confirm"])
    tasks = the(frame, "exhausted", "Cgroup /crowded has used all 12 tasks", "critical")
    assert tasks["culprit"]["pid"] == forker.pid and "pids.current:12" in shell(tasks["confirm"])
    # The log does not tell the parent, and on a slow machine no crash need fall into the first interval.
    the(frame, "crash_loop", r"^crasher is in a crash loop( under minder \d+: .* SIGSEGV|: .* segmentation fault)", "critical")
    kill = the(frame, "oom_kill", rf"killed {killed.pid} at .* ago, at memory.max of 16.0M in cgroup /tight", "warning")
    assert abs(int(shell(f"date -d {kill['since']} +%s")) - died) < 3
    assert frame["findings"].index(kill) > frame["findings"].index(tasks)
    assert not matching(frame, "oom_kill", "forged") and "killed process" in shell(kill["confirm"]).lower()


@pytest.mark.sweep
def test_other_limits_name_who_is_refused(trouble, undo, tmp_path):
    folder = tmp_path / "few"
    undo(f"mkdir {folder}; mount -t tmpfs -o nr_inodes=100 few {folder}", f"umount -l {folder}")
    image = small_disk(undo, tmp_path / "image")
    shell(f"cat /dev/zero >{image}/all || true; mount -o remount,ro {image}")
    setting(undo, "fs.inotify.max_user_watches", 50)
    setting(undo, "vm.max_map_count", 2000)
    creator = trouble("creator", "inodes", folder)
    watcher = trouble("watcher", "watches", folder)
    mapper = trouble("mapper", "mappings")
    forker = trouble("forker", "tasks", prefix=["prlimit", "--nproc=10", *NOBODY])
    narrow = 'busybox ip link set lo up; echo 40000 40099 >/proc/sys/net/ipv4/ip_local_port_range; exec "$@"'
    client = trouble("client", "ports", 8080, prefix=["unshare", "-n", "sh", "-c", narrow, "sh"])
    private = f'mount -t tmpfs -o size=4M own {tmp_path}; exec "$@"'
    boxed = trouble("boxed", "blocks", tmp_path / "file", prefix=["unshare", "-m", "sh", "-c", private, "sh"])

    frame = first_frame()
    for program, pattern in [(creator, "all 100 of its inodes"), (watcher, "all 50 of its inotify watches"),
                             (mapper, "all 2,000 of its memory mappings"), (forker, "all 10 tasks that RLIMIT_NPROC"),
                             (client, "all 100 local TCP ports towards 127.0.0.1:8080"), (boxed, "sees it, has used all 4.0M")]:
        found = the(frame, "exhausted", pattern, "critical")
        assert [victim["pid"] for victim in found["victims"]] == [program.pid]
        assert shell(found["confirm"])
    assert not matching(frame, "exhausted", str(image))
    assert len(alarms(first_frame("-p", creator.pid))) == 1


@pytest.mark.sweep
def test_earlier_errors_hangs_and_crashes_are_told_from_the_log(programs, undo, tmp_path):
    broken = small_disk(undo, tmp_path / "broken")
    device = shell(f"basename $(findmnt -no SOURCE {broken})").strip()
    shell(f"echo on purpose >/sys/fs/ext4/{device}/trigger_fs_error")
    shell(f"""cd {tmp_path}; mkdir tiny; mount -t tmpfs -o size=4k tiny tiny; truncate -s 1M tiny/disk
              loop=$(losetup -f --show tiny/disk); dd if=/dev/zero of=$loop bs=64k count=4 oflag=direct || true
              losetup -d $loop; umount -l tiny; {TROUBLE} once end segv || true""")
    frozen = small_disk(undo, tmp_path / "frozen")
    setting(undo, "kernel.hung_task_timeout_secs", 1)
    shell(f"fsfreeze -f {frozen}")
    hung = programs("touch", frozen / "file")
    try:
        eventually(lambda: "INFO: task touch" in shell("dmesg"))
    finally:
        shell(f"fsfreeze -u {frozen}")
    hung.process.wait()

    frame = first_frame()
    the(frame, "read_only", f"on {device} went read-only", "warning")
    the(frame, "io_error", r"^Disk loop\d had an I/O error", "warning")
    the(frame, "hung_task", rf"^touch {hung.pid} had been blocked for over", "warning")
    the(frame, "crash", r"^once \d+ crashed .* ago with a segmentation fault in trouble", "warning")


@pytest.mark.sweep
def test_a_log_that_is_overwritten_or_unreadable_is_no_all_clear():
    hidden = ["unshare", "-m", "sh", "-c", 'mount --bind -o nodev /dev/null /dev/kmsg; exec "$@"', "sh"]
    assert any("log cannot be read" in gap for gap in frames_of("-n", 1, prefix=hidden)[0]["blind"])
    for _ in range(400):
        Path("/dev/kmsg").write_text("<7>" + "x" * 900)
    assert any("log has been overwritten" in gap for gap in first_frame()["blind"])


@pytest.mark.sweep
@pytest.mark.parametrize("kind, pattern", [
    ("spin", "hottest function is burn_cycles"),
    ("spin-in-kernel", r"\d\d% of that in the kernel; .* the kernel's \w*(chacha|random|copy|movs)")])
def test_a_process_that_burns_a_cpu_is_a_note(trouble, watch, kind, pattern):
    burner = trouble("burner", kind)
    frame = watch(delay=2).until(lambda each: matching(each, "busy", "hottest"))
    assert the(frame, "busy", pattern, "note")["culprit"]["pid"] == burner.pid


@pytest.mark.sweep
def test_a_fork_storm_is_told_under_its_parent(trouble, watch):
    parent = trouble("spawner", "storm")
    frame = watch(delay=1).until(lambda each: matching(each, "fork_storm", ""))
    assert the(frame, "fork_storm", r"starts \d+ processes named spawner a second")["culprit"]["pid"] == parent.pid


@pytest.mark.sweep
def test_each_kind_of_leak_is_given_to_its_owner(trouble, watch, cgroups, undo, tmp_path):
    folder = tmp_path / "memory"
    undo(f"mkdir {folder}; mount -t tmpfs memory {folder}", f"umount -l {folder}")
    forms = {"heap": "of heap", "pipes": "in pipes", "sockets": "in sockets", "file": "in tmpfs"}
    groups = {form: cgroups(form, memory_max=200 * MIB, memory_swap_max=0) for form in forms}
    leakers = {form: trouble(form, "hold", form, 10, 2, folder / "file", cgroup=groups[form]) for form in forms}
    kerntop = watch(delay=1)
    for form, words in forms.items():
        def is_sure(frame):
            return any(each["certain"] for each in matching(frame, "leak", f"^{form} "))
        found = the(kerntop.until(is_sure), "leak", rf"^{form} .* {words}.* memory.max of 200M in cgroup /{form} is reached in")
        assert found["culprit"]["pid"] == leakers[form].pid
        assert size_in(re.search("grows by (.*) a second", found["sentence"])[1]) == pytest.approx(2 * MIB, rel=0.1)
    kerntop.until(lambda frame: len([each for each in matching(frame, "leak", "") if each["severity"] == "warning"]) == 4)


@pytest.mark.sweep
def test_thrashing_names_who_took_the_memory_before(trouble, watch):
    taken = int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) // 1024 - 200
    hoarder = trouble("hoarder", "hold", "pipes", taken, 0)
    trouble("reader", "thrash", "/dev/vdb", wait=False)
    holds = rf"hoarder {hoarder.pid} holds (\S+) in pipes"
    frame = watch("-t", "why,blame", delay=1).until(lambda each: alarms(each) and re.search(holds, each["headline"]))
    assert size_in(re.search(holds, frame["headline"])[1]) == pytest.approx(taken * MIB, rel=0.1)


@pytest.mark.sweep
def test_a_build_and_a_warming_jvm_with_a_full_page_cache_are_calm(programs, tmp_path):
    (tmp_path / "good.c").write_text("int main(void) { return 0; }\n")
    (tmp_path / "bad.c").write_text("#include <missing.h>\n")
    (tmp_path / "Warm.java").write_text("""class Warm { public static void main(String[] words) throws Exception {
        var cache = new java.util.TreeMap<Integer, String>();
        for (int key = 0; ; Thread.sleep(++key % 100 == 0 ? 10 : 0)) cache.put(key % 200000, String.format("%99d", key)); } }""")
    shell(f"truncate -s 3G {tmp_path}/sparse; cat {tmp_path}/sparse >/dev/null; cc -o /dev/null {tmp_path}/good.c")
    programs("sh", "-c", f"cd {tmp_path}; exec 2>&-; "
                         "while :; do cc good.c; cc bad.c; grep -q x good.c; cmp -s good.c bad.c; done")
    programs("java", tmp_path / "Warm.java")
    frames = frames_of("-n", 15, "-d", 2, "-t", "why,stuck,blame")
    assert frames[-1]["machine"]["memory"]["page_cache_bytes"] > frames[-1]["machine"]["memory_bytes"] / 2
    # The guest's CPUs take turns, and its files come from the host, so there are real stalls.
    assert not [each["sentence"] for frame in frames for each in frame["findings"]
                if each["kind"] != "stall" and each["severity"] != "note"]


@pytest.mark.sweep
def test_a_million_descriptors_hold_up_no_frame(trouble, watch):
    hoarder = trouble("hoarder", "duplicates", 1_000_000)
    kerntop = watch("-t", "stuck", delay=1)
    assert the(kerntop.seen[0], "exhausted", "all 1,000,000 of its descriptors")["culprit"]["pid"] == hoarder.pid
    kerntop.until(lambda frame: matching(frame, "exhausted", "1,000,000 of its descriptors, 999,9.. of them files"))
    assert max(frame["interval_ns"] for frame in kerntop.seen) < 2 * SECOND
