"""Runs kerntop and its workloads for the tests."""
import json
import os
import queue
import signal
import subprocess
import threading
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KERNTOP_BUILD", ROOT / "build")).resolve()
KERNTOP = str(BUILD / "kerntop")
WORKLOAD = str(BUILD / "tests" / "guest" / "workload")
FIXTURES = ROOT / "tests" / "fixtures"
RELEASE = bool(os.environ.get("KERNTOP_RELEASE"))
LINUX_5_10 = os.uname().release.startswith("5.10.")
IN_GUEST = "KERNTOP_IN_GUEST" in os.environ
REAL_TIME = "PREEMPT_RT" in os.uname().version
PATIENCE = 60
SECOND = 10**9
MIB = 2**20
# The tabs that this machine's kernel cannot give, with the reasons. tests/guest/conftest.py fills it in.
UNAVAILABLE = {}
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def words(arguments):
    return [str(argument) for argument in arguments]


def inside(cgroup):
    """The prefix that runs a command in that cgroup's folder, if there is one."""
    return ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh"] if cgroup else []


def skip_without_tabs(arguments):
    """Skips a test that is about to ask for a tab which this kernel cannot give."""
    given = words(arguments)
    named = [tab for option, tabs in zip(given, given[1:]) if option in ("-t", "--tabs") for tab in tabs.split(",")]
    for tab in [] if "-i" in given else named or ["why"]:
        if tab in UNAVAILABLE:
            raise unittest.SkipTest(f"this kernel lacks what {tab} needs: {UNAVAILABLE[tab]}")


def run(*arguments, status=0, prefix=(), **options):
    """Runs kerntop to its end, and checks its exit status."""
    skip_without_tabs(arguments)
    done = subprocess.run(words([*prefix, KERNTOP, *arguments]), capture_output=True, text=True,
                          timeout=PATIENCE, **options)
    assert done.returncode == status, done.stderr
    return done


def frames_of(*arguments, **options):
    return [json.loads(line) for line in run("--format", "json", *arguments, **options).stdout.splitlines()]


def shell(script):
    return subprocess.run(["bash", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def eventually(check, patience=PATIENCE):
    """Returns the first true result of check()."""
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def rows(frames, tab, **wanted):
    """The top-level rows of a tab, over all frames, that have these fields."""
    return [row for frame in frames for row in frame["tabs"][tab]["rows"]
            if all(row.get(key) == value for key, value in wanted.items())]


def descendants(top_rows, kind):
    found = []
    for row in top_rows:
        found += [row] if row["kind"] == kind else descendants(row["children"], kind)
    return found


def total(some_rows, measure):
    return sum(row[measure] for row in some_rows)


def alarms(frame):
    """The sentences of the findings above a note."""
    return [finding["sentence"] for finding in frame["findings"] if finding["severity"] != "note"]


def all_well(frame):
    """Whether no tab has anything amiss, beyond what this kernel is known to lack."""
    return all(tab["state"] == "ok" or (LINUX_5_10 and tab["reason"].endswith("(Linux 5.19 or later has them)"))
               for tab in frame["tabs"].values())


def lost(frames, tab):
    return sum(frame["tabs"][tab]["lost"] for frame in frames)


class Program:
    """A running program that prints a JSON object on each line."""

    def __init__(self, command):
        self.process = subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = self.process.pid
        self.seen = []
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put("")

    def _take(self):
        line = self._lines.get(timeout=PATIENCE * 4)
        if line:
            self.seen.append(json.loads(line))
        return bool(line)

    def next(self):
        assert self._take(), f"it ended with status {self.process.wait()}"
        return self.seen[-1]

    def until(self, check):
        """Returns the first object from now on that passes the check."""
        deadline = time.monotonic() + PATIENCE
        while not check(self.next()):
            assert time.monotonic() < deadline, f"timed out; the last was {str(self.seen[-1])[:3000]}"
        return self.seen[-1]

    def catch_up(self):
        while not self._lines.empty():
            self.next()

    def go(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        return self

    def finish(self, status=0):
        """Waits for its end, and returns all that it printed."""
        while self._take():
            pass
        assert self.process.wait(PATIENCE) == status
        return self.seen

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE)
