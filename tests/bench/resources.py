"""What it costs to look for what runs out, with many processes and descriptors, and how that grows with them.

It counts the CPU time of the threads that do this work, and of the helper's jobs."""
import time
from pathlib import Path

from harness import BUILD, KERNTOP, Program
from measure import report

TROUBLE = BUILD / "tests/guest/resources/trouble"
THREADS = {"kt-resources", "kt-survey", "kt-descriptors", "kt-ports", "kt-samples"}
DESCRIPTORS_EACH = 100
# The first walks over the descriptors come at once, and later ones by their cost.
SETTLING_SECONDS = 8


def spent_ns(pid):
    total = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        if (task / "comm").read_text().strip() in THREADS:
            total += int((task / "schedstat").read_text().split()[0])
        for child in (task / "children").read_text().split():
            if Path(f"/proc/{child}/comm").read_text().startswith("kt-helper"):
                total += sum(map(int, Path(f"/proc/{child}/stat").read_text().rsplit(")")[-1].split()[11:15])) * 10**7
    return total


def percent_of_a_core(processes, full, seconds):
    """`full` of the processes are out of descriptors, which makes the walks as frequent as they get."""
    kerntop = Program([KERNTOP, "-t", "stuck", "--format", "json", "-o", "/dev/null", "--",
                       TROUBLE, "crowd", "crowd", processes, DESCRIPTORS_EACH, full])
    try:
        kerntop.next()
        time.sleep(SETTLING_SECONDS)
        before = spent_ns(kerntop.pid)
        time.sleep(seconds)
        return (spent_ns(kerntop.pid) - before) / seconds / 1e7
    finally:
        kerntop.process.stdin.close()
        kerntop.process.wait()


def resources(bench):
    processes, seconds = (200, 10) if bench.quick else (1000, 120)
    size = f"{processes} processes, {processes * DESCRIPTORS_EACH} descriptors"
    calm = percent_of_a_core(processes, 0, seconds)
    report(f"resources, % of a core: {size}", calm, ("<=", 0.3))
    report("the same, with one process out of descriptors", percent_of_a_core(processes, 1, seconds), ("<=", 0.3))
    report("the cost of three times as many / the first", percent_of_a_core(3 * processes, 0, seconds) / calm, ("<=", 3))


BENCHMARKS = [resources]
