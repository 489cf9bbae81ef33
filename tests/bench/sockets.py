"""What many idle connections cost, and how soon one that goes bad is found among them."""
import os
import resource
import statistics
import time

from harness import BUILD, KERNTOP, MIB, Program, rows, total
from measure import DEFAULT_TABS, children_cpu_seconds, cpu_ns, cpu_share, memory_bytes, report

TALK = BUILD / "tests" / "guest" / "net" / "talk"
FEWEST = 10_000


class Crowd:
    """Idle loopback connections in a network namespace of their own, over as many processes as their descriptors need."""

    def __init__(self, bench):
        self.bench, self.programs, self.connections = bench, [], 0
        self.holder = bench.start("unshare", "--net", "sh", "-c", "ip link set lo up && echo {} && exec cat")
        self.inside = ["nsenter", "-t", self.holder.pid, "-n"]

    def grow_to(self, connections):
        each = min(FEWEST // 2, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2 - 10)
        while self.connections < connections:
            count = min(each, connections - self.connections)
            self.programs.append(self.bench.start(*self.inside, TALK, "pairs", count))
            self.connections += count

    def watch(self, tabs):
        pids = ",".join(str(program.pid) for program in self.programs)
        kerntop = Program([KERNTOP, "--format", "json", "-t", tabs, "-p", pids])
        self.bench.programs.append(kerntop)
        kerntop.next()
        return kerntop


def seconds_to_find(kerntop, program):
    """From the moment at which one of its connections fills up, and is not read."""
    program.go().next()
    began, address = time.monotonic(), f"127.0.0.1:{program.seen[0]['port']}"
    kerntop.until(lambda frame: any(address in finding["sentence"] for finding in frame["findings"]))
    return time.monotonic() - began


def default_tabs(crowd, seconds):
    kerntop = crowd.watch(DEFAULT_TABS)
    time.sleep(3)
    share = cpu_share(kerntop.pid, seconds)
    kerntop.catch_up()
    assert not [finding for frame in kerntop.seen for finding in frame["findings"] if finding["kind"] == "network"]
    report(f"% of a core for the default tabs, {crowd.connections:,} idle connections", 100 * share, ("<=", 3))
    # Each begins at another point of the interval and of the sweep.
    delays = []
    for turn, program in enumerate(crowd.programs[::max(1, len(crowd.programs) // 5)]):
        time.sleep(0.05 + turn * 0.37)
        delays.append(seconds_to_find(kerntop, program))
    report("s at most to find one of them that goes bad", max(delays), ("<=", 5), f"median {statistics.median(delays):.1f}")
    kerntop.stop()


def net_frame(crowd, frames):
    """The CPU seconds of one frame, and the bytes of memory."""
    kerntop = crowd.watch("net")
    before = cpu_ns(kerntop.pid)
    for _ in range(frames):
        kerntop.next()
    seconds, size = (cpu_ns(kerntop.pid) - before) / frames / 1e9, memory_bytes(kerntop.pid)
    assert total(rows(kerntop.seen[-1:], "net"), "connections") == 2 * crowd.connections
    kerntop.stop()
    return seconds, size


def sockets(bench):
    most = int(os.environ.get("KERNTOP_CONNECTIONS", 2 * FEWEST if bench.quick else 10 * FEWEST))
    frames = 3 if bench.quick else 10
    crowd = Crowd(bench)
    crowd.grow_to(1)
    floor = net_frame(crowd, frames)
    costs = []
    for connections in (min(FEWEST, most // 2), most):
        crowd.grow_to(connections)
        seconds, size = net_frame(crowd, frames)
        theirs = min(children_cpu_seconds(*crowd.inside, "ss", "-tipn") for _ in range(1 if bench.quick else 3))
        report(f"CPU for a frame of net / ss -tipn, {connections:,} connections", seconds / theirs, ("<=", 1),
               f"{seconds * 1000:.0f} and {theirs * 1000:.0f} ms; {size / MIB:.0f} MiB")
        costs.append([(seconds - floor[0]) / connections, (size - floor[1]) / connections])
    # Tables double as they grow, and a larger crowd misses the CPU's caches more often.
    for what, small, large in zip(("CPU", "memory"), *costs):
        report(f"net's {what} for each connection, with the most / with the fewest", large / small, ("<=", 2))
    default_tabs(crowd, 5 if bench.quick else 20)


BENCHMARKS = [sockets]
