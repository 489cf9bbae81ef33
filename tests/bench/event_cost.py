"""What a tracer adds to each operation of a workload.

A shared host changes speed by more than a hook costs, and stays at a speed for seconds. So each tracer's turn is
compared with the bare turns on either side of it, and the median of those comparisons counts.
"""
import collections
import contextlib
import json
import signal
import statistics
import subprocess
import time

from harness import words
from measure import cpu_ns, cpu_share

REPORTS_A_TURN = 3
SETTLING_SECONDS = 0.3
STOPPING_SECONDS = 30
Report = collections.namedtuple("Report", "ns operations tracer_ns")


def interrupt(tracer):
    """bpftrace misses a signal that comes between two of its waits, so the signal is repeated."""
    while tracer.poll() is None:
        tracer.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            tracer.communicate(timeout=STOPPING_SECONDS)


@contextlib.contextmanager
def attached(command, output):
    tracer = subprocess.Popen(words(["taskset", "-c", 1, *command]), stdin=subprocess.PIPE, stdout=output.open("w"),
                              stderr=subprocess.STDOUT)
    try:
        while cpu_share(tracer.pid, SETTLING_SECONDS) > 0.05:
            pass
        assert tracer.poll() is None, f"{command} has ended: {output.read_text()}"
        yield tracer
    finally:
        interrupt(tracer)


def take_turn(load, tracer=None):
    time.sleep(SETTLING_SECONDS)
    reports = []
    for _ in range(REPORTS_A_TURN):
        before = cpu_ns(tracer.pid) if tracer else 0
        timed = load.go().next()
        time.sleep(0.1)
        reports.append(Report(timed["ns"], timed["operations"], cpu_ns(tracer.pid) - before if tracer else 0))
    return reports


def ns_per_operation(reports):
    return statistics.median(report.ns + report.tracer_ns / report.operations for report in reports)


def estimate_per_operation(totals, reports):
    """kerntop's CPU time is taken from the middle report, to leave out what it does once, such as reading symbols."""
    own = [report.tracer_ns for report in reports]
    return (totals["cost_ns"] - sum(own) + statistics.median(own) * len(own)) / sum(report.operations for report in reports)


def cost_per_operation(load, tracers, output, rounds, check):
    """Returns the usual nanoseconds of a bare operation, and what each tracer adds at that speed.

    After each of kerntop's turns, check(totals, operations) says whether it counted right. Under its name and
    " estimate" is what it took its own cost to be, and under its name and " slowdown" is its cost without its CPU time.
    """
    bare, shares = [ns_per_operation(take_turn(load))], collections.defaultdict(list)
    for _ in range(rounds):
        for name, command in tracers.items():
            with attached(command, output) as tracer:
                reports = take_turn(load, tracer)
            assert name != "bare reader" or tracer.returncode == 0, "the bare reader lost events"
            bare.append(ns_per_operation(take_turn(load)))
            around = statistics.mean(bare[-2:])
            shares[name].append(ns_per_operation(reports) / around - 1)
            if name.startswith("kerntop"):
                totals = json.loads(output.read_text().splitlines()[-1])
                assert check([totals], sum(report.operations for report in reports)), f"{name} miscounted: {totals}"
                shares[f"{name} slowdown"].append(statistics.median(report.ns for report in reports) / around - 1)
                shares[f"{name} estimate"].append(estimate_per_operation(totals, reports) / around)
    usual = statistics.median(bare)
    return usual, {name: usual * statistics.median(figures) for name, figures in shares.items()}
