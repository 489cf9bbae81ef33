import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import KERNTOP, MIB, NOBODY, WORKLOAD, descendants, eventually, frames_of, rows, run, shell, total


def measure(*command, options=()):
    done = run("--format", "json", "-t", "memory", "--cumulative", *options, "--", *command)
    return [json.loads(done.stdout.splitlines()[-1])], done.stderr


@pytest.mark.parametrize("pages", ["small", "huge"])
def test_peaks_of_a_process_that_has_exited(pages):
    last, output = measure(WORKLOAD, "touch", 200, pages)
    report = json.loads(output)
    row, = rows(last, "memory", pid=report["pid"], name="toucher", exited=True)
    assert row["peak_rss_bytes"] == pytest.approx(report["peak_rss_bytes"], rel=0.02)
    assert row["peak_held_bytes"] == pytest.approx(report["peak_rss_bytes"], rel=0.03)
    assert 0 <= row["held_bytes"] < MIB and row["allocated_bytes"] - row["freed_bytes"] == row["held_bytes"]
    assert (row["rss_bytes"], last[0]["tabs"]["memory"]["lost"]) == (0, 0)


@pytest.mark.short
def test_a_short_lived_process_is_seen():
    last, _ = measure(WORKLOAD, "touch", 4)
    row, = rows(last, "memory", name="toucher")
    assert 4 * MIB <= row["peak_held_bytes"] < 5 * MIB and row["peak_rss_bytes"] >= 4 * MIB


@pytest.mark.parametrize("folder", ["disk", "/dev/shm"])
def test_cached_pages_stay_with_their_allocator_until_another_frees_them(programs, watch, tmp_path, folder):
    path = (tmp_path if folder == "disk" else Path(folder)) / f"kerntop-test-{os.getpid()}"
    writer = programs("bash", "-c", f"echo {{}}; read; exec dd if=/dev/zero bs=8M count=1 status=none of={path}")
    writer.next()
    kerntop = watch("-t", "memory", "-p", writer.pid)
    writer.go().finish()
    frame = kerntop.until(lambda frame: any(row["anon_bytes"] < MIB for row in rows([frame], "memory", exited=True)))
    row, = rows([frame], "memory", pid=writer.pid)
    path.unlink()
    assert row["file_bytes"] == pytest.approx(8 * MIB, rel=0.05) and row["name"] == "dd"
    frame = kerntop.until(lambda frame: total(rows([frame], "memory"), "file_bytes") < MIB)
    assert total(rows([frame], "memory", pid=writer.pid), "freed_bytes") >= 7 * MIB


def test_the_ceiling_on_page_ownership_degrades_the_tab():
    last, _ = measure(WORKLOAD, "touch", 32, options=["--page-limit", "8M"])
    tab = last[0]["tabs"]["memory"]
    assert tab["state"] == "degraded" and "--page-limit" in tab["reason"] and tab["lost"] > 0
    assert rows(last, "memory", name="toucher")[0]["peak_held_bytes"] <= 8 * MIB


@pytest.mark.guest_only
@pytest.mark.x86_only
def test_a_modules_vmalloc_goes_to_the_module(undo):
    undo("true", "modprobe -r mtdram dummy")
    last, _ = measure("sh", "-c", "modprobe -q mtdram total_size=65536; modprobe dummy")
    modules = {row["name"]: row for row in descendants(rows(last, "memory"), "module")}
    assert modules["mtdram"]["peak_held_bytes"] == pytest.approx(64 * MIB, rel=0.05)
    assert modules["dummy"]["peak_held_bytes"] < 2 * MIB and modules["[none]"]["peak_held_bytes"] < 4 * MIB


@pytest.mark.guest_only
@pytest.mark.x86_only
def test_background_collection(undo, unprivileged, tmp_path):
    undo("true", f"{KERNTOP} --stop >/dev/null 2>&1 || true; modprobe -r mtdram")
    socket = Path("/run/kerntop/control")
    assert "--start" in run("--print", status=1).stderr
    assert run("--start", stdin=subprocess.DEVNULL, start_new_session=True).stdout == ""
    assert (socket.stat().st_mode & 0o777, socket.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert "already collecting" in run("--start", status=1).stderr
    assert "permission" in run("--print", status=1, prefix=NOBODY).stderr

    shell(f"{WORKLOAD} touch 32; cp /usr/bin/kmod {tmp_path}/insmod; modprobe mtd")
    shell(f"{tmp_path}/insmod $(modprobe --show-depends mtdram | awk 'END {{print $2}}') total_size=16384")
    printed = frames_of("--print", "-g", "module")
    assert rows(printed, "memory", name="mtdram")[0]["held_bytes"] == pytest.approx(16 * MIB, rel=0.05)
    assert rows(frames_of("--print"), "memory", name="toucher")[0]["peak_held_bytes"] == pytest.approx(32 * MIB, rel=0.03)
    shell("modprobe -r mtdram")
    assert rows(frames_of("--print", "-g", "module"), "memory", name="mtdram")[0]["held_bytes"] < MIB
    assert ",toucher," in run("--print", "--format", "csv").stdout
    run("--stop", "-o", "/no/such/folder/file", status=1)
    assert "toucher" in run("--stop").stdout
    assert not socket.parent.exists() and not os.listdir("/sys/kernel/tracing/instances")


@pytest.mark.guest_only
@pytest.mark.sweep
def test_a_stale_socket_is_replaced_and_an_initramfs_is_enough(tmp_path):
    run("--start")
    pid = int(shell("pgrep -xn kerntop"))
    os.kill(pid, 9)
    eventually(lambda: not os.listdir("/sys/kernel/tracing/instances"))
    assert Path("/run/kerntop/control").exists()
    run("--start")
    run("--stop")
    # No /dev, /run, /etc, tracefs or cgroups: only the program, its libraries, /proc and /sys.
    output = shell(f"""
        cd {tmp_path} && mkdir proc sys && cp {KERNTOP} .
        for library in $(ldd kerntop | grep -o '/[^ ]*'); do cp --parents $library .; done
        unshare -m sh -ec 'mount -t proc proc proc; mount -t sysfs sys sys
            env -i /usr/sbin/chroot . /kerntop --start; {WORKLOAD} touch 8; env -i /usr/sbin/chroot . /kerntop --stop'""")
    assert "toucher" in output
