"""With no hook on switches, stalls come out as they do with it."""
import pytest

from harness import BUILD, WORKLOAD, rows, shell, total

pytestmark = [pytest.mark.guest_only, pytest.mark.sweep]


def test_sampled_stalls_agree_with_exact_ones(workload, programs, watch, cgroups, tmp_path):
    throttled = workload("spin", 1, 600, cgroup=cgroups("quota", cpu_max="20000 100000")).go()
    thrasher = workload("thrash", tmp_path / "index", 8192, cgroup=cgroups("small", memory_max="8M")).go()
    locked = programs(WORKLOAD, "pthread-locks", 10**9)
    locked.next()
    locked.go()
    options = ["-t", "why,faults", "-p", f"{throttled.pid},{thrasher.pid},{locked.pid}"]
    exact = watch(*options, "--cost-ceiling", 0, delay=0.1)
    # No hook gets a turn, so there is one survey at each tick.
    sampled = watch(*options, "--cost-ceiling", 0.00001, delay=0.1)
    sampled.until(lambda frame: all(tab["sampled"] for tab in frame["tabs"].values()))
    sampled.next()
    sampled.catch_up()
    begin = sampled.seen[-1]["time"]
    end = [sampled.next() for _ in range(150)][-1]["time"]
    exact.until(lambda frame: frame["time"] >= end)
    both = [[frame for frame in kerntop.seen if begin < frame["time"] <= end] for kerntop in (exact, sampled)]

    def rate(frames, tab, program, measures):
        found = [row for top in rows(frames, tab) for row in [top, *top["children"]]
                 if row["kind"] == "process" and row.get("pid") == program.pid]
        return sum(row[measure] or 0 for row in found for measure in measures) / total(frames, "interval_ns")
    # Sleeps are told apart by only 150 samples.
    for tab, program, measures, error in [("why", throttled, ["throttled_ns", "cpu_wait_ns"], 0.1),
                                          ("why", throttled, ["throttled_ns"], 0.25),
                                          ("faults", thrasher, ["faults"], 0.1),
                                          ("why", thrasher, ["stall_ns"], 0.35),
                                          ("why", locked, ["lock_wait_ns"], 0.35)]:
        truth, estimate = (rate(frames, tab, program, measures) for frames in both)
        print(measures, truth, estimate)
        assert truth > 0 and estimate == pytest.approx(truth, rel=error), measures


def test_a_reader_that_is_seldom_found_asleep_is_not_idle(workload, programs, watch, tmp_path):
    shell(f"dd if=/dev/zero of={tmp_path}/table bs=1M count=4 conv=fsync status=none")
    # With the other CPU busy, the emulator has mostly finished a request before its reader can sleep.
    workload("ping-pong", prefix=["taskset", "-c", 1]).go()
    reader = programs("taskset", "-c", 0, BUILD / "tests/guest/blame/culprit", "report", "reread", tmp_path / "table", "direct")
    reader.next()
    kerntop = watch("-t", "why", "-g", "process", "-p", reader.pid, "--cost-ceiling", 0.00001, delay=1)
    kerntop.until(lambda frame: frame["tabs"]["why"]["sampled"])
    kerntop.next()
    found = rows(kerntop.stop(), "why", pid=reader.pid)
    assert total(found, "idle_ns") < total(found, "io_wait_ns") / 10


def test_disk_goes_on_from_the_devices_own_counters(programs, watch, undo, tmp_path):
    device = undo(f"modprobe loop; truncate -s 16M {tmp_path}/disk; losetup --show -f {tmp_path}/disk", "losetup -D").strip()
    programs("sh", "-c", f"while :; do dd if={device} of=/dev/null bs=64k iflag=direct status=none; done")
    kerntop = watch("-t", "disk", "-g", "device,process", "--cost-ceiling", 0.00001)
    name = device.split("/")[-1]
    frame = kerntop.until(lambda frame: any(row["errors"] is None for row in rows([frame], "disk", name=name)))
    row, = rows([frame], "disk", name=name)
    assert frame["tabs"]["disk"]["sampled"] and row["bytes"] == pytest.approx(row["requests"] << 16, rel=0.1)
    assert [child["name"] for child in row["children"]] == ["[unknown]"] and row["max_wait_ns"] is None
