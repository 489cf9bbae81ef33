"""Starts and quits kerntop and htop among 50 CPU hogs. It is for a guest, where hogs hurt nobody."""
import statistics
import time

from harness import KERNTOP, Program
from measure import OnTerminal, report

HOGS = 50


def median_times(*command, awaited):
    starts, quits = [], []
    for _ in range(3):
        with OnTerminal(*command, awaited=awaited) as program:
            time.sleep(10)
        starts.append(program.start_ms)
        quits.append(program.quit_ms)
    return statistics.median(starts), statistics.median(quits)


def main():
    # The first start of each reads its files from the host.
    for command in (KERNTOP, "htop"):
        with OnTerminal(command):
            pass
    hogs = [Program(["sh", "-c", "while :; do :; done"]) for _ in range(HOGS)]
    ours, theirs = median_times(KERNTOP, awaited="of its time"), median_times("htop", awaited="Help")
    for work, mine, peer in zip(("the first figures", "quit"), ours, theirs):
        report(f"time to {work} among {HOGS} hogs, emulated / htop", mine / peer, ("<=", 1), f"{mine:.0f} and {peer:.0f} ms")
    for hog in hogs:
        hog.kill()


if __name__ == "__main__":
    main()
