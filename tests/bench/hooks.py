"""What one event costs in each hook."""
import math
from pathlib import Path

from event_cost import REPORTS_A_TURN, cost_per_operation
from harness import KERNTOP, MIB, lost, rows, shell, total
from measure import HOOKS, LEAST_ACCOUNTING, LOAD, PERF_RECORD, READ_EVENTS, report

EMPTY_HOOKS = [*HOOKS, "nothing"]
BARE_READER = LOAD.parent / "bare_reader"
ROUNDS_FOR_SMALL_DIFFERENCES = 15


def compare(bench, arguments, tracers_for, check, rounds=7):
    load = bench.start("taskset", "-c", 0, LOAD, *arguments)
    kerntop = [KERNTOP, "--format", "json", "--cumulative", "-p", load.pid]
    bare, costs = cost_per_operation(load, tracers_for(kerntop, load.pid), bench.folder / "output",
                                     3 if bench.quick else rounds, check)
    return bare, costs, f"bare {bare:.0f} ns; " + ", ".join(f"{name} {cost:+.0f}" for name, cost in costs.items())


def ratio(ours, theirs):
    """Noise can make a small cost come out below zero, and then nothing is known."""
    return ours / theirs if min(ours, theirs) > 0 else math.nan


def report_estimate(cost, name="kerntop"):
    low, high = sorted((cost[f"{name} estimate"], cost[name]))
    report("  the factor between the header's estimate and that", ratio(high, low), ("<=", 1.5))


def report_floors(cost):
    report("  the workload's slowdown alone", ratio(cost["kerntop slowdown"], cost["unread"]))
    report("  the floor: a reader that only steps over the events", ratio(cost["bare reader"], cost["unread"]))


def perf_record(bench, pid, events):
    return [*PERF_RECORD, *events, "-o", bench.folder / "perf.data", "-p", pid]


def unread(pid, *events):
    """The kernel's own recording of those events, with no reader."""
    instance = f"/sys/kernel/tracing/instances/bench-{pid}"
    return ["bash", "-ec", f"mkdir {instance}; trap 'rmdir {instance}' EXIT; echo {pid} >{instance}/set_event_pid; "
                           f"echo {' '.join(events)} >{instance}/set_event; read -r"]


def switches(bench):
    _, cost, detail = compare(bench, ["switches"], lambda kerntop, pid: {
        "kerntop": [*kerntop, "-t", "why,stuck,sched,blame"], "runqlat": ["runqlat", "-p", pid],
        "empty": [*EMPTY_HOOKS, "sched_switch", "sched_wakeup"], "least": LEAST_ACCOUNTING},
        lambda totals, count: count <= total(rows(totals, "sched"), "switches") < count * 1.6, ROUNDS_FOR_SMALL_DIFFERENCES)
    report("why, stuck, sched and blame per switch / runqlat", ratio(cost["kerntop"], cost["runqlat"]), ("<=", 0.55), detail)
    report("  the floor: hooks that only add up the times", ratio(cost["least"], cost["runqlat"]))
    report_estimate(cost)


def calls(bench):
    _, cost, detail = compare(bench, ["reads"], lambda kerntop, pid: {
        "kerntop": [*kerntop, "-t", "io"],
        "perf": perf_record(bench, pid, READ_EVENTS),
        "unread": unread(pid, *READ_EVENTS[1::2]),
        "bare reader": [BARE_READER, pid, *READ_EVENTS[1::2]],
        "kerntop-bpf": [*kerntop, "-t", "io", "--io-source", "bpf"],
        "bpftrace": ["bpftrace", "-e",
                     f"tracepoint:syscalls:sys_enter_read /pid == {pid}/ {{ @asked[pid] = sum(args->count); }}"
                     f"tracepoint:syscalls:sys_exit_read /pid == {pid}/ {{ @read[pid] = sum(args->ret); }}"],
        "empty": [*EMPTY_HOOKS, "sys_enter", "sys_exit"]},
        # The load also reads each line that starts a report.
        lambda totals, count: -REPORTS_A_TURN < count - total(rows(totals, "io"), "reads") <= lost(totals, "io"))
    report("io from tracefs per call / the kernel's own recording", ratio(cost["kerntop"], cost["unread"]), ("<=", 1.2), detail)
    report_floors(cost)
    report("io from tracefs per call / perf record", ratio(cost["kerntop"], cost["perf"]))
    report_estimate(cost)
    report("io from BPF per call / bpftrace", ratio(cost["kerntop-bpf"], cost["bpftrace"]), ("<=", 0.75))
    report_estimate(cost, "kerntop-bpf")


def pages(bench):
    events = ["-e", "kmem:mm_page_alloc", "-e", "kmem:mm_page_free", "-e", "filemap:mm_filemap_add_to_page_cache"]
    insertions = ["-e", "pagemap:mm_lru_insertion", "--filter", "flags & 16 && !(flags & 10)"]
    _, cost, detail = compare(bench, ["pages", "unmap"], lambda kerntop, pid: {
        "kerntop": [*kerntop, "-t", "memory"],
        "perf": perf_record(bench, pid, events + insertions),
        "unread": unread(pid, *events[1::2]),
        "bare reader": [BARE_READER, pid, *events[1::2]]},
        lambda totals, count: total(rows(totals, "memory"), "freed_bytes") >= count * 4096 and not lost(totals, "memory"))
    report("memory per page / the kernel's own recording", ratio(cost["kerntop"], cost["unread"]), ("<=", 1.2), detail)
    report_floors(cost)
    report("memory per page / perf record", ratio(cost["kerntop"], cost["perf"]))
    report_estimate(cost)


def faults(bench):
    for order in ("in order", "scattered"):
        bare, cost, detail = compare(bench, ["pages", order], lambda kerntop, _: {"kerntop": [*kerntop, "-t", "why,faults"]},
                                     lambda totals, _: not rows(totals, "faults"), ROUNDS_FOR_SMALL_DIFFERENCES)
        report(f"why and faults per minor fault, {order} / the bare fault", cost["kerntop"] / bare, ("<=", 0.03), detail)


def locks(bench):
    events = ["contention_begin", "contention_end"]
    _, cost, detail = compare(bench, ["lock-waits", bench.folder / "locked"], lambda kerntop, pid: {
        "kerntop": [*kerntop, "-t", "locks"], "empty": [*EMPTY_HOOKS, *events], "clock": [*HOOKS, "read_clock", *events],
        "bpftrace": ["bpftrace", Path(__file__).with_name("locks.bt"), pid]},
        lambda totals, count: 0.97 * count <= total(rows(totals, "locks", name="i_rwsem"), "contended") <= count,
        ROUNDS_FOR_SMALL_DIFFERENCES)
    report("locks per rwsem wait / empty hooks", ratio(cost["kerntop"], cost["empty"]), ("<=", 4), detail)
    report("  the floor: hooks that only read the clock", ratio(cost["clock"], cost["empty"]))
    report("locks per rwsem wait / bpftrace", ratio(cost["kerntop"], cost["bpftrace"]), ("<=", 0.6))
    report_estimate(cost)


def requests(bench):
    image = bench.folder / "disk.img"
    image.write_bytes(bytes(MIB))
    device = shell(f"losetup --find --show {image}").strip()
    try:
        _, cost, detail = compare(bench, ["disk-reads", device], lambda kerntop, pid: {
            "kerntop": [*kerntop, "-t", "disk"], "bpftrace": ["bpftrace", Path(__file__).with_name("disk.bt"), pid]},
            lambda totals, count: 0 <= count - total(rows(totals, "disk"), "requests") <= lost(totals, "disk"),
            ROUNDS_FOR_SMALL_DIFFERENCES)
    finally:
        shell(f"losetup --detach {device}")
    report("disk per request / bpftrace", ratio(cost["kerntop"], cost["bpftrace"]), ("<=", 0.8), detail)
    report_estimate(cost)


BENCHMARKS = [switches, calls, pages, faults, locks, requests]
