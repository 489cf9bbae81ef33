import os

import pytest

from harness import KERNTOP, LINUX_5_10, descendants, eventually, lost, rows, run, shell, total


def identity(path):
    status = os.stat(path)
    return {"device": f"{os.major(status.st_dev)}:{os.minor(status.st_dev)}", "inode": str(status.st_ino)}


@pytest.fixture
def fault_in(workload, watch):
    """Runs fault workloads under one kerntop. Returns the count that each saw, and the frames."""
    def measure(*specs, options=(), **how):
        programs = [workload(*spec, **how) for spec in specs]
        kerntop = watch("-t", "faults", "-p", ",".join(str(each.pid) for each in programs), *options)
        counts = [each.go().finish()[-1]["faults"] for each in programs]
        return counts, kerntop.stop()
    return measure


@pytest.mark.short
def test_cold_pages_give_getrusages_count_on_the_right_file(fault_in, tmp_path):
    path = tmp_path / "cold"
    (count,), frames = fault_in(("faults", path, 1000))
    found = rows(frames, "faults", name=str(path), deleted=False, backing="file", **identity(path))
    assert count == 1000 and total(found, "faults") == count and lost(frames, "faults") == 0
    assert all(0 < row["max_wait_ns"] <= row["wait_ns"] for row in found)
    assert {row["name"] for row in descendants(found, "process")} == {"workload"}


@pytest.mark.guest_only
def test_the_wait_is_what_the_workload_timed(workload, watch, undo, tmp_path):
    # Beside a delay of 20 ms, the time that emulation adds is small.
    undo("modprobe dm-delay; dmsetup create --noudevsync slow --table '0 16384 delay /dev/vdc 0 20 /dev/vdc 0 0'",
         "dmsetup remove --noudevsync slow")
    undo(f"mkfs.ext2 -qF -b 4096 /dev/dm-0; mount -t ext4 /dev/dm-0 {tmp_path}", f"umount {tmp_path}")
    program = workload("faults", tmp_path / "cold", 100)
    kerntop = watch("-t", "faults", "-p", program.pid, delay=1)
    timed = program.go().finish()[-1]["wait_ns"]
    assert total(rows(kerntop.stop(), "faults"), "wait_ns") == pytest.approx(timed, rel=0.05)


def test_faults_are_named_while_another_thread_maps_and_unmaps(fault_in, tmp_path):
    (count,), frames = fault_in(("faults", tmp_path / "cold", 1000, "churn"))
    assert total(rows(frames, "faults", name=str(tmp_path / "cold")), "faults") >= 0.99 * count >= 990


def test_a_retried_fault_in_a_process_that_never_swapped_is_no_swap_in(holder, watch):
    kerntop = watch("-t", "faults", "-p", holder.pid)
    for _ in range(2):
        holder.go().next()
        holder.go()
    holder.go().next()
    frames = kerntop.stop()
    assert total(rows(frames, "faults", name="[unknown]"), "faults") == 2 and not rows(frames, "faults", name="[swap]")


def test_follow_prints_every_fault(workload, programs, tmp_path):
    path = tmp_path / "a" / "b" / "cold"
    path.parent.mkdir(parents=True)
    program = workload("faults", path, 300)
    lines, frames = tmp_path / "lines", tmp_path / "frames"
    text = programs(KERNTOP, "-f", "-p", program.pid, "--max-depth", 2, "-o", lines)
    kerntop = programs(KERNTOP, "--follow", "--format", "json", "-p", program.pid, "--record", frames)
    eventually(lambda: all(each.exists() and each.stat().st_size > 50 for each in (lines, frames)))
    program.go().finish()
    events = [event for event in kerntop.stop() if event["file"] == str(path)]
    text.stop()
    assert sorted(event["offset"] for event in events) == [page * os.sysconf("SC_PAGESIZE") for page in range(300)]
    assert events[0].items() >= {"pid": program.pid, "tid": program.pid, "name": "workload", **identity(path)}.items()
    assert events[0]["wait_ns"] > 0 and events[0]["cgroup"].startswith("/") and events[0]["charged_cgroup"].startswith("/")
    assert lines.read_text().count(" .../b/cold\n") == 300


@pytest.fixture
def followed_waits(workload, programs, tmp_path):
    """Returns the wait of each major fault that a workload takes in a file of that name."""
    def follow(name, *spec, cgroup=None):
        program, frames = workload(*spec, cgroup=cgroup, prefix=["taskset", "-c", 0]), tmp_path / "frames"
        kerntop = programs(KERNTOP, "--follow", "--format", "json", "-p", program.pid, "--record", frames)
        eventually(lambda: frames.exists() and frames.stat().st_size > 50)
        program.go().finish()
        return [event["wait_ns"] for event in kerntop.stop() if event["file"] == name]
    return follow


def test_a_file_that_replaces_fresh_memory_has_every_fault_timed(followed_waits, tmp_path):
    waits = followed_waits(str(tmp_path / "cold"), "remap", tmp_path / "cold", 100)
    assert len(waits) == 100 and all(waits)


@pytest.mark.guest_only
def test_swap_ins_in_order_are_all_timed(followed_waits, undo, cgroups):
    undo("swapon /dev/vdb && echo 0 >/proc/sys/vm/page-cluster", "swapoff /dev/vdb")
    waits = followed_waits("[swap]", "swap", "anon", 200, cgroup=cgroups("swapped"))
    assert len(waits) >= 100 and all(waits)


@pytest.mark.guest_only
@pytest.mark.sweep
def test_paths_across_mounts_overlays_snapshots_and_deletion(fault_in, undo, tmp_path):
    os.chdir(tmp_path)
    undo("""mkdir -p lower upper work merged bound real/inner btrfs && modprobe -a overlay btrfs loop
            mount --bind real bound && mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged
            truncate -s 128M image && mkfs.btrfs -q image >/dev/null && mount -o loop image btrfs
            btrfs -q subvolume create btrfs/one && btrfs -q subvolume create btrfs/two""",
         f"cd {tmp_path} && umount -l bound merged btrfs")
    paths = [tmp_path / folder / "same" for folder in ("bound/inner", "merged", "btrfs/one", "btrfs/two")]
    deep = "/".join(["d" * 250] * 10)
    shell(f"mkdir -p {deep} && cd {deep} && mkdir -p {deep} && ln -s {tmp_path}/{deep} {tmp_path}/half")
    specs = [("faults", path, 20) for path in paths]
    _, frames = fault_in(*specs, ("faults", "gone", 20, "unlink"), ("faults", f"half/{deep}/far", 20),
                         options=["--cumulative", "--max-depth", 1])
    last = frames[-1:]
    assert os.stat(paths[2]).st_ino == os.stat(paths[3]).st_ino
    for path in paths:
        # Linux 5.10 has no types for modules, so a subvolume's own device is out of sight.
        expected = {"inode": identity(path)["inode"]} if LINUX_5_10 and "btrfs" in path.parts else identity(path)
        assert total(rows(last, "faults", name=str(path), **expected), "faults") == 20, rows(last, "faults")
    assert total(rows(last, "faults", name=str(tmp_path / "gone"), deleted=True), "faults") == 20
    assert [row["name"][:6] for row in rows(last, "faults") if row["name"].endswith("/far")] == ["[cut]/"]


@pytest.mark.guest_only
def test_a_containers_file_has_the_path_that_it_sees(fault_in, tmp_path):
    enter = ["unshare", "-m", "sh", "-c", f'mount --bind {tmp_path} /var/tmp && exec "$@"', "sh"]
    _, frames = fault_in(("faults", "/var/tmp/inside", 20), prefix=enter)
    assert total(rows(frames, "faults", name="/var/tmp/inside", **identity(tmp_path / "inside")), "faults") == 20


@pytest.mark.guest_only
@pytest.mark.sweep
def test_swap_and_shared_memory_are_told_from_files(fault_in, undo, cgroups, tmp_path):
    undo("swapon /dev/vdb && echo 0 >/proc/sys/vm/page-cluster", "swapoff /dev/vdb")
    counts, frames = fault_in(("swap", "anon", 200), ("swap", "private", 100, tmp_path / "copied"), ("swap", "shared", 50),
                              cgroup=cgroups("swapped"))
    assert min(counts) >= 25
    # The workloads' stacks and heaps may have gone to swap too.
    assert total(rows(frames, "faults", name="[swap]", backing="swap"), "faults") >= counts[0] + counts[1]
    assert not rows(frames, "faults", name=str(tmp_path / "copied"))
    shared = rows(frames, "faults", backing="shmem")
    assert total(shared, "faults") == counts[2] and shared[0]["name"].startswith("[shmem]")


def check_charging(fault_in, folder, name, tmp_path):
    _, frames = fault_in(("faults", tmp_path / "cold", 50), cgroup=folder, options=["-g", "file,charged_cgroup,cgroup"])
    found = rows(frames, "faults", name=str(tmp_path / "cold"))
    for kind in ("charged_cgroup", "cgroup"):
        assert {row["name"] for row in descendants(found, kind)} == {name}
    assert total(found, "faults") == 50


@pytest.mark.guest_only
def test_charged_cgroup_on_v2(fault_in, cgroups, tmp_path):
    cgroups("pods")
    check_charging(fault_in, cgroups("pods/db"), "/pods/db", tmp_path)


@pytest.mark.guest_only
def test_the_charged_cgroup_is_the_one_with_the_memory_controller(fault_in, cgroups, tmp_path):
    leaf = cgroups("service") / "worker"
    leaf.mkdir()
    _, frames = fault_in(("faults", tmp_path / "cold", 50), cgroup=leaf, options=["-g", "cgroup,charged_cgroup"])
    leaf.rmdir()
    charged = descendants(rows(frames, "faults", name="/service/worker"), "charged_cgroup")
    assert total([row for row in charged if row["name"] == "/service"], "faults") >= 50


@pytest.mark.guest_only
@pytest.mark.cgroup_v1
def test_charged_cgroup_on_v1(fault_in, tmp_path):
    shell("""umount /sys/fs/cgroup && mount -t tmpfs cgroups /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory
             mount -t cgroup -o memory memory /sys/fs/cgroup/memory && mkdir /sys/fs/cgroup/memory/old""")
    check_charging(fault_in, "/sys/fs/cgroup/memory/old", "/old", tmp_path)
    assert "there is no cgroup /new" in run("-b", "--cgroup", "/sys/fs/cgroup/memory/new", status=1).stderr
