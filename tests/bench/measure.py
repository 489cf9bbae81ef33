"""Ways to measure a running process."""
import ctypes
import os
import pty
import select
import subprocess
import threading
import time
from pathlib import Path

from harness import BUILD, Program, words

LOAD = BUILD / "tests" / "bench" / "load"
HOOKS = [LOAD, "hooks", LOAD.parent / "empty.o"]
LEAST_ACCOUNTING = [LOAD, "hooks", LOAD.parent / "least_accounting.o"]
DEFAULT_TABS = "why,stuck,sched,faults,locks,blame,disk"
PERF_RECORD = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-m", "2048"]
READ_EVENTS = ["-e", "syscalls:sys_enter_read", "-e", "syscalls:sys_exit_read"]


def report(work, figure, target=None, detail=""):
    verdict = "" if target is None else f"target {target[0]} {target[1]:g}: " + (
        "met" if (figure <= target[1] if target[0] == "<=" else figure >= target[1]) else "MISSED")
    print(f"{work:<62}{figure:>9.2f}  {verdict:<24}{detail}", flush=True)


def seconds_for(*command, **options):
    started = time.monotonic()
    subprocess.run(words(command), check=True, stdout=subprocess.DEVNULL, **options)
    return time.monotonic() - started


class Bench:
    """What each benchmark is given: a folder of its own, and programs that end with it."""

    def __init__(self, folder, quick):
        self.folder, self.quick, self.programs = folder, quick, []

    def start(self, *command):
        self.programs.append(Program(command))
        self.programs[-1].next()
        return self.programs[-1]


def cpu_ns(pid):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime_ns(clock.value)


def cpu_share(pid, seconds):
    before = cpu_ns(pid)
    time.sleep(seconds)
    return (cpu_ns(pid) - before) / seconds / 1e9


def memory_bytes(pid):
    """Resident memory, plus the BPF maps and programs that the process holds. Mapped rings count once."""
    resident, mapped_map = 0, False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        if ":" not in line.split()[0]:
            mapped_map = "bpf-map" in line
        elif line.startswith("Rss:") and not mapped_map:
            resident += int(line.split()[1]) * 1024
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            info = dict(line.split(":", 1) for line in path.read_text().splitlines() if ":" in line)
        except OSError:
            continue
        if "memlock" in info:
            objects[info.get("map_id"), info.get("prog_id")] = int(info["memlock"])
    return resident + sum(objects.values())


class OnTerminal:
    """A program on an 80x24 pseudo-terminal, once it has drawn `awaited`. Its later output is thrown away."""

    def __init__(self, *command, awaited="Help"):
        self.master, slave = pty.openpty()
        started = time.monotonic()
        self.process = subprocess.Popen(words(command), stdin=slave, stdout=slave, stderr=slave, start_new_session=True,
                                        env={**os.environ, "TERM": "xterm-256color", "LANG": "C.UTF-8", "HTOPRC": "/dev/null"})
        os.close(slave)
        self.pid = self.process.pid
        seen = b""
        while awaited.encode() not in seen:
            assert time.monotonic() < started + 600, f"{command[0]} never drew {awaited}"
            seen += os.read(self.master, 65536)
        self.start_ms = (time.monotonic() - started) * 1000
        threading.Thread(target=self._discard, daemon=True).start()

    def _discard(self):
        try:
            while select.select([self.master], [], []) and os.read(self.master, 65536):
                pass
        except OSError:
            os.close(self.master)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        started = time.monotonic()
        os.write(self.master, b"q")
        self.process.wait()
        self.quit_ms = (time.monotonic() - started) * 1000


def children_cpu_seconds(*command):
    """The CPU time of a command and of all that it waited for."""
    process = subprocess.Popen(words(command), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime
