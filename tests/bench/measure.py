"""Ways to measure a running process."""
import ctypes
import json
import os
import pty
import select
import signal
import subprocess
import threading
import time
from pathlib import Path

from harness import words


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
    """A program on an 80x24 pseudo-terminal whose output is thrown away."""

    def __init__(self, *command):
        self.master, slave = pty.openpty()
        started = time.monotonic()
        self.process = subprocess.Popen(words(command), stdin=slave, stdout=slave, stderr=slave, start_new_session=True,
                                        env={**os.environ, "TERM": "xterm-256color", "LANG": "C.UTF-8", "HTOPRC": "/dev/null"})
        os.close(slave)
        self.pid = self.process.pid
        seen = b""
        while b"Help" not in seen:
            seen += os.read(self.master, 65536)
        self.first_paint_ms = (time.monotonic() - started) * 1000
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
        self.process.terminate()
        self.process.wait()


def cost_per_operation(load, tracers, output, rounds, check):
    """Runs each tracer in turn beside the load. Returns the bare nanoseconds, and each tracer's cost.

    After each of kerntop's turns, check(totals, operations) says whether it counted right.
    """
    best = {}
    for _ in range(rounds):
        for name, command in {"bare": None, **tracers}.items():
            tracer = command and subprocess.Popen(words(["taskset", "-c", 1, *command]), stdin=subprocess.PIPE,
                                                  stdout=output.open("w"), stderr=subprocess.STDOUT)
            if tracer:
                while cpu_share(tracer.pid, 0.4) > 0.05:
                    pass
                time.sleep(0.6)
                assert tracer.poll() is None, f"{name} has ended: {output.read_text()}"
            before = cpu_ns(tracer.pid) if tracer else 0
            report = load.go().next()
            time.sleep(0.15)
            own = cpu_ns(tracer.pid) - before if tracer else 0
            best[name] = min(best.get(name, float("inf")), report["ns"] + own / report["operations"])
            if tracer:
                tracer.send_signal(signal.SIGINT)
                tracer.communicate()
            if name.startswith("kerntop"):
                totals = [json.loads(output.read_text().splitlines()[-1])]
                assert check(totals, report["operations"]), f"{name} miscounted: {totals}"
    bare = best.pop("bare")
    return bare, {name: cost - bare for name, cost in best.items()}
