"""Whatever kerntop is refused, the result is a tab that says why or a clear error, and nothing is left behind."""
import json
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, KERNTOP, PATIENCE, RELEASE, run, shell, words

pytestmark = pytest.mark.native_only

SANITIZED = Path(os.environ.get("KERNTOP_SANITIZED", f"{BUILD}-sanitized/kerntop"))
LIMITS = ("ulimit", "pids.max", "Cannot allocate memory")


def reasons_in(output):
    return " ".join(tab.get("reason", "") for line in output.splitlines() for tab in json.loads(line)["tabs"].values())


def our_instances():
    listing = shell("unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; ls /sys/kernel/tracing/instances' 2>/dev/null")
    return {name for name in listing.split() if name.startswith("kerntop-")}


def test_each_creation_can_fail(workload, tmp_path):
    target, before = workload("idle", 1), our_instances()

    def refuse(number):
        command = [BUILD / "tests/guest/refuse", number, SANITIZED, "--format", "json", "-n", 1, "-d", 0.1, "-p", target.pid,
                   "--record", tmp_path / f"{number}.kt"]
        # LeakSanitizer needs threads and descriptors of its own at the exit.
        done = subprocess.run(words(command), capture_output=True, text=True, timeout=PATIENCE,
                              env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0:exitcode=99", "UBSAN_OPTIONS": "exitcode=99"})
        *messages, last = done.stderr.splitlines()
        told = (" ".join(messages) + reasons_in(done.stdout)).strip()
        clear = done.returncode == 0 or (done.returncode == 1 and len(messages) == 1 and told)
        return int(last.split()[0]), (None if clear and (not told or any(limit in told for limit in LIMITS))
                                      else f"{number}, {last}: status {done.returncode}: {told[:1500]}")
    creations, fault = refuse(0)
    assert fault is None and creations > 100
    # The first are those of the helper processes and the threads.
    numbers = range(1, creations + 1) if RELEASE else [*range(1, 36, 2), *random.Random(1).sample(range(36, creations), 12)]
    with ThreadPoolExecutor(2) as pool:
        faults = [fault for _, fault in pool.map(refuse, numbers) if fault]
    assert not faults, "\n".join(faults)
    assert our_instances() <= before


@pytest.mark.parametrize("opening", [1, 2])
def test_a_lack_of_descriptors_does_not_pass_for_a_kernel_without_symbols(workload, opening):
    # The first opening asks whether addresses are hidden, and the second reads the symbols.
    pid = workload("idle", 1).pid
    command = [BUILD / "tests/guest/refuse", opening, KERNTOP, "--explain", pid, "-d", 0.3, "-p", pid]
    done = subprocess.run(words(command), capture_output=True, text=True, timeout=PATIENCE,
                          env={**os.environ, "REFUSED_PATH": "/proc/kallsyms"})
    told = done.stderr + " ".join(done.stdout.split())
    assert done.stderr.endswith(" openat\n") and "cannot read /proc/kallsyms" in told and "ulimit -n" in told, told


@pytest.mark.parametrize("limit", ["-n 12", "-n 20", "-n 40", "-v 30000"])
def test_a_limit_is_named(workload, limit):
    script = f"ulimit {limit}; exec {KERNTOP} --format json -n 1 -d 0.1 -p {workload('idle', 1).pid}"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=PATIENCE)
    told = done.stderr + reasons_in(done.stdout)
    assert done.returncode in (0, 1) and f"ulimit {limit[:2]}" in told, told
    assert "no BTF" not in told and "Invalid argument" not in told


@pytest.mark.parametrize("tab", ["why", "faults", "locks"])
def test_an_unreadable_list_of_cpus_is_named(workload, tab):
    hidden = ["unshare", "-m", "sh", "-c", 'mount --bind /dev/null /sys/devices/system/cpu/possible && exec "$@"', "-"]
    done = run("-b", "-n", 1, "-d", 0.1, "-t", tab, "-p", workload("idle", 1).pid, prefix=hidden, status=1)
    assert "cannot read /sys/devices/system/cpu/possible" in done.stderr


def test_a_failure_is_told_although_unloading_hangs(workload, tmp_path):
    hang = tmp_path / "hang.so"
    subprocess.run(["gcc", "-shared", "-o", hang, "-x", "c", "-"], check=True, text=True,
                   input="#include <unistd.h>\nvoid bpf_object__destroy_skeleton(void* skeleton) { for (;;) pause(); }")
    done = run("-b", "-n", 1, "-d", 0.1, "-t", "sched", "-p", workload("idle", 1).pid, "-o", "/dev/full",
               prefix=["env", f"LD_PRELOAD={hang}"], status=1)
    assert done.stderr.count("No space left on device") == 1
