"""What real programs lose while the systemd unit's tabs watch them.

A machine's speed drifts by far more than that, so brief turns with and without kerntop alternate many times.
"""
import collections
import contextlib
import math
import os
import re
import signal
import socket
import statistics
import subprocess
import time
from pathlib import Path

import slices
from harness import (KERNTOP, NOBODY, ROOT, SECOND, WORKLOAD, Program, descendants, eventually, frames_of, lost, rows, shell,
                     total, words)
from measure import DEFAULT_TABS, LEAST_ACCOUNTING, LOAD, cpu_share, report

FRAME_SECONDS = 5
TURN_SECONDS = 0.5
# On saturated CPUs, starting slows the workload for a second or so. The benchmark `start` measures that work.
STARTING_SECONDS = 1.5
DETACHING_SECONDS = 0.2
UNIT_CEILING = re.search(r"CEILING=([\d.]+)", (ROOT / "share/kerntop.service.in").read_text())[1]
# By then the budget has paid back what the hooks cost before it first looked.
SETTLING_SECONDS = 12
# Two frames, and more than two of the budget's cycles.
LONG_TURN_SECONDS = 2 * FRAME_SECONDS


@contextlib.contextmanager
def running(*command, stop=signal.SIGINT, **options):
    process = subprocess.Popen(words(command), **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options})
    try:
        yield process
    finally:
        process.send_signal(stop)
        process.communicate()


def unit_command(bench, ceiling=0):
    (bench.folder / "unit.kt").unlink(missing_ok=True)
    return [KERNTOP, "-t", DEFAULT_TABS, "-d", FRAME_SECONDS, "--cost-ceiling", ceiling, "--record", bench.folder / "unit.kt",
            "--format", "prometheus", "-o", bench.folder / "unit.prom", "--log-incidents"]


def last_watched_turn(bench):
    frame, = frames_of("-i", bench.folder / "unit.kt")
    return frame


def check_watched(bench, seconds):
    frame = last_watched_turn(bench)
    assert frame["interval_ns"] >= seconds * SECOND and total(rows([frame], "sched"), "run_ns") > seconds * SECOND / 2


def percent_for_frames(*command):
    """kerntop's own CPU time once it has settled, as a part of the machine's. No turn is long enough to have a frame."""
    with running(*command) as kerntop:
        time.sleep(FRAME_SECONDS + 2)
        return 100 * cpu_share(kerntop.pid, 2 * FRAME_SECONDS) / os.cpu_count()


def take_turns(rounds, bare, *others):
    """Each argument measures a throughput. Returns the bare figures, and for each of the others the percent that it
    lost in each round, against the mean of the bare figures before and after it."""
    figures, losses = [bare()], [[] for _ in others]
    for _ in range(rounds):
        for other, so_far in zip(others, losses):
            figure = other()
            figures.append(bare())
            so_far.append(100 * (1 - figure / statistics.mean(figures[-2:])))
    return figures, losses


def report_loss(work, bare, losses, frames_percent=0, target=None):
    low, middle, high = statistics.quantiles(losses, n=4)
    # The ranks between which the true median lies, 95 times in 100.
    rank = max(0, math.floor(len(losses) / 2 - 0.98 * math.sqrt(len(losses))) - 1)
    least, most = (sorted(losses)[at] + frames_percent for at in (rank, -1 - rank))
    report(work, middle + frames_percent, target,
           f"{least:.1f} to {most:.1f}; {frames_percent:.2f} of it for frames; quartiles of the turns {low:.1f} to {high:.1f}; "
           f"bare {min(bare):,.2f} to {max(bare):,.2f} a second")


def rate_of(progress, settling_seconds, seconds):
    time.sleep(settling_seconds)
    began, before = progress()
    time.sleep(seconds)
    ended, after = progress()
    return (after - before) / (ended - began)


@contextlib.contextmanager
def running_atop(bench):
    (bench.folder / "atop.raw").unlink(missing_ok=True)
    # With this empty, atop leaves the machine's process accounting alone, which also spares it some cost.
    with running("atop", "-w", bench.folder / "atop.raw", FRAME_SECONDS, env={**os.environ, "ATOPACCT": ""}) as atop:
        yield atop
        assert atop.poll() is None


def headers_percent(bench):
    """What the unit's latest run said that it cost, once it had settled."""
    frames = frames_of("-i", bench.folder / "unit.kt")[SETTLING_SECONDS // FRAME_SECONDS:-1]
    assert all(total(rows([frame], "sched"), "run_ns") > frame["interval_ns"] / 2 for frame in frames)
    return 100 * total(frames, "cost_ns") / total(frames, "interval_ns") / os.cpu_count()


def report_slices(bench, work, pids, progress, seconds, target):
    """The loss under the unit's own ceiling, and under atop, each from one long run."""
    seconds = seconds / 10 if bench.quick else seconds
    with running(*unit_command(bench, UNIT_CEILING), "-p", ",".join(words(pids))) as kerntop:
        time.sleep(SETTLING_SECONDS)
        ours, error = slices.percent_lost(kerntop.pid, progress, seconds)
    report(f"percent lost by {work} under the unit, in slices", ours, target, f"{ours - error:.2f} to {ours + error:.2f}")
    report("  the header's estimate of that", headers_percent(bench))
    # atop disturbs far fewer slices, so a shorter run is as exact.
    with running_atop(bench) as atop:
        time.sleep(1)
        theirs, error = slices.percent_lost(atop.pid, progress, seconds / 5)
    report("  under atop at the same interval", theirs, None, f"{theirs - error:.2f} to {theirs + error:.2f}")
    report("  points more than atop", ours - theirs, ("<=", 0.5))


def report_unit(bench, work, pids, progress, rounds, target):
    """The loss under the unit's own ceiling, in turns that hold frames and whole cycles of the budget, beside atop's."""
    def bare():
        return rate_of(progress, DETACHING_SECONDS, LONG_TURN_SECONDS)

    def watched():
        with running(*unit_command(bench, UNIT_CEILING), "-p", ",".join(words(pids))):
            figure = rate_of(progress, SETTLING_SECONDS, LONG_TURN_SECONDS)
        estimates.append(headers_percent(bench))
        return figure

    def under_atop():
        with running_atop(bench):
            return rate_of(progress, 1, LONG_TURN_SECONDS)
    estimates = []
    figures, (ours, theirs) = take_turns(3 if bench.quick else rounds, bare, watched, under_atop)
    report_loss(f"percent lost by {work} under the unit", figures, ours, target=target)
    report("  the header's estimate of that", statistics.median(estimates))
    report_loss("  under atop at the same interval", figures, theirs)
    report("  points more than atop", statistics.median(ours) - statistics.median(theirs), ("<=", 0.5))


def report_service(bench, work, pids, progress, rounds, target=None):
    """For processes that keep running while kerntop comes and goes. progress() is the seconds and the work done so far."""
    watching = ["-p", ",".join(words(pids))]

    def turn(settling_seconds=DETACHING_SECONDS):
        return rate_of(progress, settling_seconds, TURN_SECONDS)

    def watched():
        with running(*unit_command(bench), *watching):
            figure = turn(STARTING_SECONDS)
        check_watched(bench, TURN_SECONDS)
        return figure

    def floor():
        with running(*LEAST_ACCOUNTING, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hooks:
            assert hooks.stdout.readline()
            return turn()
    frames_percent = percent_for_frames(*unit_command(bench), *watching)
    estimate, missed = headers_percent(bench), lost(frames_of("-i", bench.folder / "unit.kt"), "why")
    bare, (ours, least) = take_turns(10 if bench.quick else rounds, turn, watched, floor)
    report_loss(f"percent lost by {work}, all hooks on", bare, ours, frames_percent, target)
    report("  the header's estimate of that", estimate)
    report("  events that why lost in three frames", missed)
    report_loss("  the floor: hooks that only add up the times", bare, least)


@contextlib.contextmanager
def running_pgbench(bench):
    """Gives its pids and the server's, and their progress()."""
    bench.folder.chmod(0o777)
    programs, data = Path(shell("pg_config --bindir").strip()), bench.folder / "data"

    def client(name):
        return [*NOBODY, programs / name, "-h", bench.folder]
    quietly = {"cwd": bench.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(words([*NOBODY, programs / "initdb", "-N", "-A", "trust", data]), check=True, **quietly)
    with running(*NOBODY, programs / "postgres", "-D", data, "-k", bench.folder, "-h", "", **quietly) as server:
        eventually(lambda: subprocess.run(words([*client("pg_isready"), "-d", "postgres"]), **quietly).returncode == 0)
        subprocess.run(words([*client("pgbench"), "-i", "-s", 10, "postgres"]), check=True, **quietly)
        with running(*client("pgbench"), "-c", 8, "-j", 2, "-T", 3600, "postgres", **quietly) as pgbench, \
                running(*client("psql"), "-At", "postgres", cwd=bench.folder, text=True, stop=signal.SIGTERM,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE) as psql:
            def progress():
                print("select extract(epoch from clock_timestamp()), pg_snapshot_xmax(pg_current_snapshot());",
                      file=psql.stdin, flush=True)
                return [float(field) for field in psql.stdout.readline().split("|")]
            time.sleep(2)
            yield [pgbench.pid, server.pid, *shell(f"pgrep -P {server.pid}").split()], progress


def database(bench):
    with running_pgbench(bench) as (pids, progress):
        report_service(bench, "pgbench", pids, progress, 100, ("<=", 4.5))


def database_under_unit(bench):
    with running_pgbench(bench) as (pids, progress):
        report_unit(bench, "pgbench", pids, progress, 20, ("<=", 1))


def database_in_slices(bench):
    with running_pgbench(bench) as (pids, progress):
        report_slices(bench, "pgbench", pids, progress, 360, ("<=", 1))


def cache(bench):
    path = bench.folder / "redis.sock"
    with running("redis-server", "--port", 0, "--unixsocket", path, "--save", "") as server, \
            socket.socket(socket.AF_UNIX) as connection:
        eventually(lambda: connection.connect_ex(str(path)) == 0)

        def progress():
            connection.sendall(b"INFO stats\r\n")
            commands = re.search(rb"total_commands_processed:(\d+)", connection.recv(65536))[1]
            return time.monotonic(), int(commands)
        with running("redis-benchmark", "-s", path, "-q", "-l", "-t", "get,set", "-n", 300_000) as client:
            report_service(bench, "redis-benchmark against Redis", [server.pid, client.pid], progress, 30)


def compiler(bench):
    """-p does not follow children, so each turn is a command of kerntop's.

    With or without kerntop, it begins by preprocessing the files. That gets kerntop's one-time work out of the way.
    """
    script = (f"ls {ROOT}/base/{{failure,thread}}.cpp | "
              f"xargs -P 2 -I FILE g++ -std=c++20 -O1 -I {ROOT} -c FILE -o /dev/null")

    def throughput(watched):
        timed = ["bash", "-ec", f"{script} -E; sleep {DETACHING_SECONDS}; TIMEFORMAT='%R seconds'; time {script}"]
        output = subprocess.run(words([*unit_command(bench), "--", *timed] if watched else timed), check=True, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        seconds = float(re.search(r"([\d.]+) seconds", output)[1])
        if watched:
            check_watched(bench, seconds)
        return 1 / seconds
    endless = f"while ((SECONDS < {3 * FRAME_SECONDS + 3})); do {script}; done"
    frames_percent = percent_for_frames(*unit_command(bench), "--", "bash", "-ec", endless)
    bare, (losses,) = take_turns(10 if bench.quick else 100, lambda: throughput(False), lambda: throughput(True))
    report_loss("percent lost by a parallel compile", bare, losses, frames_percent, ("<=", 2))


def start_spinlock(bench):
    load = bench.start(LOAD, "spinlock")

    def progress():
        so_far = load.go().next()
        return so_far["ns"] / SECOND, so_far["calls"]
    return [load.pid], progress


def spinlock_under_unit(bench):
    report_unit(bench, "a spinlock", *start_spinlock(bench), 7, ("<=", 2))


def spinlock_in_slices(bench):
    report_slices(bench, "a spinlock", *start_spinlock(bench), 100, ("<=", 2))


def spinlock(bench):
    report_service(bench, "a spinlock", *start_spinlock(bench), 15)
    # Was there a queue to lengthen?
    frame = last_watched_turn(bench)
    report("  percent of the two CPUs' time spent waiting, while watched",
           100 * total(rows([frame], "locks"), "wait_ns") / (2 * frame["interval_ns"]), (">=", 10))


def sampled_against_exact(bench):
    """One kerntop with all hooks and one with the unit's ceiling watch the same stalls, beside a storm of switches."""
    seconds = 10 if bench.quick else 30
    bench.start(WORKLOAD, "ping-pong").go()
    on_last_cpu = ["taskset", "-c", os.cpu_count() - 1]
    rival = bench.start(*on_last_cpu, "sh", "-c", "echo {}; while :; do :; done")
    queued = bench.start(*on_last_cpu, "sh", "-c", "echo {}; while :; do :; done")
    locked = bench.start(WORKLOAD, "pthread-locks", 10**9).go()
    options = [KERNTOP, "-t", "why,blame", "-p", f"{queued.pid},{locked.pid}", "-d", FRAME_SECONDS, "--format", "json",
               "-n", 2 + seconds // FRAME_SECONDS]
    watchers = [Program([*options, "--cost-ceiling", ceiling]) for ceiling in (0, UNIT_CEILING)]
    exact, sampled = (watcher.finish()[2:] for watcher in watchers)
    assert all(frame["tabs"]["why"]["sampled"] for frame in sampled)

    def main_culprit(frames, victim):
        caused = collections.Counter()
        for culprit in rows(frames, "blame"):
            caused[culprit.get("pid")] += sum(row["caused_ns"] for row in descendants(culprit["children"], "process")
                                              if row["pid"] == victim.pid)
        return caused.most_common(1)[0][0]
    for work, victim, culprit, measure in [("a CPU", queued, rival, "cpu_wait_ns"), ("locks", locked, locked, "lock_wait_ns")]:
        truth, estimate = (sum(row[measure] or 0 for row in rows(frames, "why", pid=victim.pid)) / total(frames, "interval_ns")
                           for frames in (exact, sampled))
        agreed = main_culprit(exact, victim) == main_culprit(sampled, victim) == culprit.pid
        report(f"percent by which a sampled wait for {work} is off", 100 * abs(estimate / truth - 1), ("<=", 10),
               f"exactly {truth:.2f} of the time; " + ("the same culprit" if agreed else "ANOTHER CULPRIT"))


BENCHMARKS = [database, database_under_unit, database_in_slices, cache, compiler, spinlock, spinlock_under_unit,
              spinlock_in_slices, sampled_against_exact]
