"""Runs kerntop and its peers in turn on the same workloads, and prints the ratios. See docs/performance.md."""
import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, KERNTOP, MIB, WORKLOAD, Program, lost, rows, total, words
from measure import OnTerminal, cost_per_operation, cpu_share, memory_bytes

LOAD = BUILD / "tests" / "bench" / "load"
EMPTY_HOOKS = [LOAD, "hooks", LOAD.parent / "empty.o"]
ROUNDS_FOR_SMALL_DIFFERENCES = 15
READ_EVENTS = ["-e", "syscalls:sys_enter_read", "-e", "syscalls:sys_exit_read"]
PERF_RECORD = ["perf", "record", "-q", "-B", "-N"]
TUNED = ["--no-bpf-event", "-m", "2048"]


def report(work, figure, target=None, detail=""):
    verdict = "" if target is None else f"target {target[0]} {target[1]:g}: " + (
        "met" if (figure <= target[1] if target[0] == "<=" else figure >= target[1]) else "MISSED")
    print(f"{work:<58}{figure:>9.2f}  {verdict:<24}{detail}", flush=True)


def seconds_for(*command, **options):
    started = time.monotonic()
    subprocess.run(words(command), check=True, stdout=subprocess.DEVNULL, **options)
    return time.monotonic() - started


class Benchmarks:
    def __init__(self, folder, quick):
        self.folder, self.quick, self.programs = folder, quick, []

    def start(self, *command):
        self.programs.append(Program(command))
        self.programs[-1].next()
        return self.programs[-1]

    def compare(self, arguments, tracers_for, check, rounds=6):
        load = self.start("taskset", "-c", 0, LOAD, *arguments)
        kerntop = [KERNTOP, "--format", "json", "--cumulative", "-p", load.pid]
        bare, costs = cost_per_operation(load, tracers_for(kerntop, load.pid), self.folder / "output",
                                         2 if self.quick else rounds, check)
        return bare, costs, f"bare {bare:.0f} ns; " + ", ".join(f"{name} {cost:+.0f}" for name, cost in costs.items())

    def perf_records(self, pid, events):
        command = [*PERF_RECORD, *events, "-o", self.folder / "perf.data", "-p", pid]
        return {"perf": command, "perf-tuned": [*command, *TUNED]}

    def switches(self):
        _, cost, detail = self.compare(["switches"], lambda kerntop, pid: {
            "kerntop": [*kerntop, "-t", "why,sched"], "runqlat": ["runqlat", "-p", pid]},
            lambda totals, count: count <= total(rows(totals, "sched"), "switches") < count * 1.6)
        report("why and sched per switch / runqlat", cost["kerntop"] / cost["runqlat"], ("<=", 0.7), detail)

    def calls(self):
        _, cost, detail = self.compare(["reads"], lambda kerntop, pid: {
            "kerntop": [*kerntop, "-t", "io"],
            **self.perf_records(pid, READ_EVENTS),
            "kerntop-bpf": [*kerntop, "-t", "io", "--io-source", "bpf"],
            "bpftrace": ["bpftrace", "-e",
                         f"tracepoint:syscalls:sys_enter_read /pid == {pid}/ {{ @asked[pid] = sum(args->count); }}"
                         f"tracepoint:syscalls:sys_exit_read /pid == {pid}/ {{ @read[pid] = sum(args->ret); }}"],
            "bpftrace-returns": ["bpftrace", "-e",
                                 f"tracepoint:syscalls:sys_exit_read /pid == {pid}/ {{ @read[pid] = sum(args->ret); }}"]},
            lambda totals, count: total(rows(totals, "io"), "reads") + lost(totals, "io") == count)
        report("io from tracefs per call / perf record", cost["kerntop"] / cost["perf"], ("<=", 0.3), detail)
        report("io from tracefs per call / perf record, 8 MiB buffers", cost["kerntop"] / cost["perf-tuned"])
        report("io from BPF per call / bpftrace, bytes asked and read", cost["kerntop-bpf"] / cost["bpftrace"], ("<=", 0.8))
        report("io from BPF per call / bpftrace, bytes read alone", cost["kerntop-bpf"] / cost["bpftrace-returns"], ("<=", 0.8))

    def pages(self):
        events = ["-e", "kmem:mm_page_alloc", "-e", "kmem:mm_page_free", "-e", "filemap:mm_filemap_add_to_page_cache",
                  "-e", "pagemap:mm_lru_insertion", "--filter", "flags & 16 && !(flags & 10)"]
        _, cost, detail = self.compare(["pages", "unmap"], lambda kerntop, pid: {
            "kerntop": [*kerntop, "-t", "memory"],
            **self.perf_records(pid, events)},
            lambda totals, count: total(rows(totals, "memory"), "freed_bytes") >= count * 4096 and not lost(totals, "memory"))
        report("memory per page / perf record of the same events", cost["kerntop"] / cost["perf"], ("<=", 0.6), detail)
        report("memory per page / perf record, 8 MiB buffers", cost["kerntop"] / cost["perf-tuned"])

    def faults(self):
        for order in ("in order", "scattered"):
            bare, cost, detail = self.compare(["pages", order], lambda kerntop, _: {
                "kerntop": [*kerntop, "-t", "faults"], "empty": [*EMPTY_HOOKS, "on_fault"]},
                lambda totals, _: not rows(totals, "faults"), ROUNDS_FOR_SMALL_DIFFERENCES)
            report(f"faults per minor fault, {order} / the bare fault", cost["kerntop"] / bare, ("<=", 0.1), detail)

    def locks(self):
        _, cost, detail = self.compare(["lock-waits", self.folder / "locked"], lambda kerntop, _: {
            "kerntop": [*kerntop, "-t", "locks"], "empty": [*EMPTY_HOOKS, "on_begin", "on_end"]},
            lambda totals, count: 0.97 * count <= total(rows(totals, "locks", name="i_rwsem"), "contended") <= count,
            ROUNDS_FOR_SMALL_DIFFERENCES)
        report("locks per rwsem wait, beyond empty hooks, us", (cost["kerntop"] - cost["empty"]) / 1000, None, detail)

    def in_process(self):
        small, large = map(json.loads, subprocess.check_output([LOAD.parent / "in_process"]).splitlines())
        report("million events decoded and accounted a second", large["events_per_second"] / 1e6, (">=", 10),
               f"{small['events_per_second'] / 1e6:.1f} with a tenth of the events")
        for key, time_ms in large["keys_ms"].items():
            report(f"ms for a key with 100,000 rows: {key}", time_ms, ("<=", 16), f"{small['keys_ms'][key]} with 10,000")

    def read_loop(self):
        seconds = 5 if self.quick else 30
        totals = Program([KERNTOP, "--format", "json", "--cumulative", "-t", "io", "--", "timeout", seconds,
                          "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "status=none"]).finish(124)[-1:]
        calls = total(rows(totals, "io"), "reads") + total(rows(totals, "io"), "writes")
        report(f"events lost in {seconds} s of a read loop", lost(totals, "io"), ("<=", 0),
               f"{calls / seconds / 1e6:.2f} million calls a second")

    def idle_threads(self):
        shares, sizes, paints = {}, {}, []
        for threads in (1_000, 10_000):
            idlers = self.start(WORKLOAD, "idle", threads)
            with OnTerminal(KERNTOP, "-p", idlers.pid) as kerntop:
                time.sleep(3)
                shares[threads] = cpu_share(kerntop.pid, 5 if self.quick else 15)
                sizes[threads] = memory_bytes(kerntop.pid) / MIB
                paints.append(kerntop.first_paint_ms)
            if threads == 1_000:
                idlers.kill()
        with OnTerminal("htop", "-d", 10) as htop:
            time.sleep(3)
            peer = cpu_share(htop.pid, 5 if self.quick else 15)
        report("own CPU with 10,000 idle threads / htop", shares[10_000] / peer, ("<=", 0.1),
               f"{shares[10_000]:.1%} and {peer:.1%} of a core; {shares[1_000]:.1%} with 1,000 threads")
        report("MiB with 10,000 idle threads", sizes[10_000], None, f"{sizes[1_000]:.1f} with 1,000")
        report("ms from start to first paint", max(paints), ("<=", 300))

    def fork_storm(self):
        storm = self.folder / "kt-storm"
        storm.symlink_to(WORKLOAD)
        # The rewind history holds the same bytes as a recording of the same storm, up to its budget.
        history = self.folder / "history.kt"
        command = [KERNTOP, "--comm", storm.name]
        with OnTerminal(*command) as kerntop, OnTerminal(*command, "--record", history):
            self.start(storm, "storm", 0).go()
            sizes = []
            for _ in range(8 if self.quick else 120):
                time.sleep(5)
                sizes.append((memory_bytes(kerntop.pid) - min(history.stat().st_size, 32 * MIB)) / MIB)
        step = len(sizes) // 4
        report(f"MiB at most in {len(sizes) * 5} s of fork storm, history apart", max(sizes), ("<=", 64),
               "by quarter: " + ", ".join(f"{max(sizes[at:at + step]):.1f}" for at in range(0, len(sizes), step)))

    def replay(self):
        data = self.folder / "replay.data"
        seconds_for(*PERF_RECORD, *TUNED, *READ_EVENTS, "-e", "syscalls:sys_enter_write", "-e", "syscalls:sys_exit_write",
                    "-o", data, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=250000", "status=none")
        ours = min(seconds_for(KERNTOP, "-i", data, "--cumulative") for _ in range(3))
        theirs = min(seconds_for("perf", "script", "-i", data, "-s", "/usr/lib/perf-core/scripts/perl/rw-by-pid.pl",
                                 stderr=subprocess.DEVNULL) for _ in range(2))
        report("perf script's time / kerntop's, on perf.data", theirs / ours, (">=", 5), f"{theirs:.2f} s and {ours:.2f} s")

    def recording(self):
        server, path = self.start(LOAD, "server", 500, 50), self.folder / "day.kt"
        frames = 6 if self.quick else 60
        seconds_for(KERNTOP, "-d", 5, "-n", frames, "-p", server.pid, "--record", path)
        chunk = path.read_bytes()
        report("MB a day at -d 5: all tabs, 500 threads, 50 busy", len(chunk) * 17280 / frames / 1e6, ("<=", 100))
        report("minutes of those frames, one a second, in 32 MiB", 32 * MIB / (len(chunk) / frames + 200) / 60, (">=", 10))
        path.write_bytes(chunk + chunk[12:] * (17280 // frames - 1))
        with OnTerminal(KERNTOP, "-i", path) as kerntop:
            report("ms to open a day's recording", kerntop.first_paint_ms, ("<=", 1000))


def main():
    names = ["switches", "calls", "pages", "faults", "locks", "in_process", "read_loop", "idle_threads", "replay",
             "recording", "fork_storm"]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer rounds and shorter runs")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    options = parser.parse_args()
    for name in set(options.names) - set(names):
        parser.error(f"there is no benchmark {name}")
    for name in options.names or names:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks = Benchmarks(Path(folder), options.quick)
            try:
                getattr(benchmarks, name)()
            finally:
                for program in benchmarks.programs:
                    program.kill()


if __name__ == "__main__":
    main()
