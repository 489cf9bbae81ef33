"""The CPU time and memory of kerntop itself."""
import json
import os
import statistics
import subprocess
import time

from harness import KERNTOP, MIB, ROOT, WORKLOAD, Program, eventually, frames_of, lost, rows, shell, total
from measure import (DEFAULT_TABS, LOAD, PERF_RECORD, READ_EVENTS, OnTerminal, children_cpu_seconds, cpu_share,
                     memory_bytes, report, seconds_for)


def start(bench):
    pid = bench.start(WORKLOAD, "idle", 0).pid
    turns = [(children_cpu_seconds(KERNTOP, "-b", "-n", 1, "-d", 0.1, "-t", DEFAULT_TABS, "-p", pid),
              children_cpu_seconds("runqlat", "-p", pid, 1, 1)) for _ in range(5 if bench.quick else 20)]
    ours, theirs = map(min, zip(*turns))
    report("CPU to start the default tabs / runqlat", ours / theirs, ("<=", 4), f"{ours * 1000:.0f} and {theirs * 1000:.0f} ms")
    times = []
    for _ in range(5):
        with OnTerminal(KERNTOP, "-p", pid, awaited="Nothing is stalled") as kerntop:
            times.append(kerntop.start_ms)
    report("ms from start to the first figures", statistics.median(times), ("<=", 500), f"{min(times):.0f} to {max(times):.0f}")


def in_process(_):
    small, large = map(json.loads, subprocess.check_output([LOAD.parent / "in_process"]).splitlines())
    report("million events decoded and accounted a second", large["events_per_second"] / 1e6, (">=", 10),
           f"{small['events_per_second'] / 1e6:.1f} with a tenth of the events")
    report("ms to build, add up and pack a frame of 10,000 threads", large["frame_ms"], None, f"{small['frame_ms']} with 1,000")
    report("FlatMap's time / std::unordered_map's", large["flat_map_ns"] / large["unordered_map_ns"])
    report("ms that std::stable_sort alone takes for 100,000 rows", large["stable_sort_ms"])
    for key, time_ms in large["keys_ms"].items():
        report(f"ms for a key with 100,000 rows: {key}", time_ms, ("<=", 16), f"{small['keys_ms'][key]} with 10,000")


def read_loop(bench):
    seconds = 5 if bench.quick else 30
    totals = Program([KERNTOP, "--format", "json", "--cumulative", "-t", "io", "--", "timeout", seconds,
                      "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "status=none"]).finish(124)[-1:]
    calls = total(rows(totals, "io"), "reads") + total(rows(totals, "io"), "writes")
    report(f"events lost in {seconds} s of a read loop", lost(totals, "io"), ("<=", 0),
           f"{calls / seconds / 1e6:.2f} million calls a second")


def report_memory(work, pid, seconds):
    sizes, started = [], time.monotonic()
    for sample in range(1, seconds // 5 + 1):
        time.sleep(max(0, started + 5 * sample - time.monotonic()))
        sizes.append(memory_bytes(pid) / MIB)
    step = len(sizes) // 6
    report(f"MiB at most in {seconds} s of {work}", max(sizes), ("<=", 64),
           "by sixth: " + ", ".join(f"{max(sizes[at:at + step]):.1f}" for at in range(0, len(sizes), step)))


def idle_threads(bench):
    shares, sizes, seconds = {}, {}, 5 if bench.quick else 15
    for threads in (1_000, 10_000):
        idlers = bench.start(WORKLOAD, "idle", threads)
        with OnTerminal(KERNTOP, "-p", idlers.pid) as kerntop:
            time.sleep(3)
            shares[threads] = cpu_share(kerntop.pid, seconds)
            sizes[threads] = memory_bytes(kerntop.pid) / MIB
        if threads == 1_000:
            idlers.kill()
    with OnTerminal("htop", "-d", 10) as htop:
        time.sleep(3)
        peer = cpu_share(htop.pid, seconds)
    report("own CPU with 10,000 idle threads / htop", shares[10_000] / peer, ("<=", 0.12),
           f"{shares[10_000]:.1%} and {peer:.1%} of a core; {shares[1_000]:.1%} with 1,000 threads")
    report("MiB with 10,000 idle threads, at first", sizes[10_000], ("<=", 64), f"{sizes[1_000]:.1f} with 1,000")


def idle_memory(bench):
    """It must run for well over the quarter of an hour in which the rewind history fills."""
    with OnTerminal(KERNTOP, "-p", bench.start(WORKLOAD, "idle", 10_000).pid) as kerntop:
        report_memory("10,000 idle threads", kerntop.pid, 30 if bench.quick else 2160)


def heap_trimming(bench):
    untrimmed = bench.folder / "untrimmed.so"
    shell(f"echo 'int malloc_trim() {{ return 0; }}' | cc -shared -x c - -o {untrimmed}")
    lasting, sizes = bench.start(WORKLOAD, "idle", 0), []
    for preloaded in ("", untrimmed):
        idlers = bench.start(WORKLOAD, "idle", 10_000)
        with OnTerminal("env", f"LD_PRELOAD={preloaded}", KERNTOP, "-p", f"{lasting.pid},{idlers.pid}") as kerntop:
            time.sleep(3)
            idlers.kill()
            time.sleep(20)
            sizes.append(memory_bytes(kerntop.pid) / MIB)
    report("memory after 10,000 threads end, with malloc_trim / without", sizes[0] / sizes[1], None,
           f"{sizes[0]:.1f} and {sizes[1]:.1f} MiB")


def crowded(_):
    subprocess.run(["tests/guest/boot", "-t", "1800", "PYTHONPATH=tests python3 -B tests/bench/crowded.py"], cwd=ROOT, check=True)


def stuck_threads(bench):
    writers = bench.start(WORKLOAD, "writers", bench.folder / "locked", 1000)
    bench.start(WORKLOAD, "hold", bench.folder / "locked").go().next()
    writers.go()
    watching = ["-t", DEFAULT_TABS, "-p", writers.pid]
    eventually(lambda: total(rows(frames_of(*watching, "-n", 1), "stuck"), "waiters") == 1000)
    costs = [frame["cost_ns"] / 1e6 for frame in frames_of(*watching, "-n", 9)]
    report("ms of CPU for a frame with 1,000 threads stuck", max(costs[1:]), ("<=", 50),
           f"the first {costs[0]:.0f}, the median {statistics.median(costs):.0f}")


def replay(bench):
    data = bench.folder / "replay.data"
    seconds_for(*PERF_RECORD, *READ_EVENTS, "-e", "syscalls:sys_enter_write", "-e", "syscalls:sys_exit_write",
                "-o", data, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=250000", "status=none")
    ours = min(seconds_for(KERNTOP, "-i", data, "--cumulative") for _ in range(3))
    theirs = min(seconds_for("perf", "script", "-i", data, "-s", "/usr/lib/perf-core/scripts/perl/rw-by-pid.pl",
                             stderr=subprocess.DEVNULL) for _ in range(2))
    report("perf script's time / kerntop's, on perf.data", theirs / ours, (">=", 5), f"{theirs:.2f} s and {ours:.2f} s")


def recording(bench):
    server, path = bench.start(LOAD, "server", 500, 50), bench.folder / "day.kt"
    frames = 6 if bench.quick else 60
    seconds_for(KERNTOP, "-d", 5, "-n", frames, "-p", server.pid, "--record", path)
    server.kill()
    chunk = path.read_bytes()
    report("MB a day at -d 5: all tabs, 500 threads, 50 busy", len(chunk) * 17280 / frames / 1e6, ("<=", 100))
    report("minutes of those frames, one a second, in 32 MiB", 32 * MIB / (len(chunk) / frames + 200) / 60, (">=", 10))
    path.write_bytes(chunk + chunk[12:] * (17280 // frames - 1))
    with OnTerminal(KERNTOP, "-i", path) as kerntop:
        report("ms to open a day's recording", kerntop.start_ms, ("<=", 1000))
    report("s to list a day's incidents", seconds_for(KERNTOP, "-i", path, "--format", "incidents"), ("<=", 5))


def fork_storm(bench):
    seconds = 30 if bench.quick else 3600
    storm = ["bash", "-c", f"timeout {seconds + 5} {WORKLOAD} storm 0 <<<go >/dev/null || [[ $? == 124 ]]"]
    kerntop = Program([KERNTOP, "-t", DEFAULT_TABS, "--cost-ceiling", 0, "--cumulative", "-o", os.devnull, "--", *storm])
    report_memory("fork storm", kerntop.pid, seconds)
    kerntop.finish()


BENCHMARKS = [start, in_process, read_loop, idle_threads, heap_trimming, stuck_threads, replay, recording, crowded,
              fork_storm, idle_memory]
