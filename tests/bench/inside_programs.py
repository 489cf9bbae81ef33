"""What it costs to read the locks inside programs."""
import statistics
import subprocess
import sys
from pathlib import Path

from harness import frames_of
from measure import report

sys.path.append(str(Path(__file__).parent.parent / "guest" / "runtimes"))
from runtimes import HERE, Postgres, waiters  # noqa: E402


def report_frames(work, pids, expected):
    """A frame's cost includes the helper's CPU time."""
    frames = frames_of("-n", 11, "-t", "why,stuck,blame", "--no-commands", "-p", ",".join(map(str, pids)))[1:]
    assert len(waiters(frames[-1])) == expected
    report(f"{work}: ms of CPU a frame", statistics.mean(frame["cost_ns"] for frame in frames) / 1e6, ("<=", 50))


def program_locks(bench):
    with Postgres(max(Path("/usr/lib/postgresql").glob("*/bin"))) as server:
        clients = [server.session("begin; update t set n = 2")] + [server.session("update t set n = 3", waits=True)
                                                                   for _ in range(200)]
        report_frames("200 waiting PostgreSQL backends", [client.backend for client in clients], 200)
    subprocess.run(["javac", "-d", bench.folder, HERE / "Locks.java"], check=True)
    report_frames("a JVM with 2,000 threads, 6 of them stuck",
                  [bench.start("java", "-cp", bench.folder, "Locks", "locks", 2000).pid], 6)


BENCHMARKS = [program_locks]
