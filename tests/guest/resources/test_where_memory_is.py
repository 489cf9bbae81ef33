"""The parts of the machine's memory, and the stacks that allocate."""
import re
from pathlib import Path

import pytest

from harness import FIXTURES, MIB, frames_of, rows, run, shell, total
from troubles import TROUBLE, trouble  # noqa: F401

# flake8 takes each use of the fixture for a new definition.
# flake8: noqa: F811


def meminfo():
    return {key: int(value) * 1024 for key, value in re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text())}


def held_under(frame, function):
    return total([row for row in rows([frame], "memory") if function in " ".join(row.get("frames") or [])], "held_bytes")


@pytest.mark.guest_only
def test_the_parts_agree_with_meminfo_and_open_to_their_holders(trouble, watch, undo, tmp_path):
    folder = tmp_path / "memory"
    undo(f"mkdir {folder}; mount -t tmpfs memory {folder}; head -c 20M /dev/zero >{folder}/left", f"umount -l {folder}")
    holders = {part: trouble(form, "hold", form, 40, 0, path) for part, form, path in [
        ("processes", "heap", ""), ("sockets_and_pipes", "pipes", ""), ("shared", "file", folder / "open"),
        ("page_cache", "file", tmp_path / "cached")]}
    sockets = trouble("sockets", "hold", "sockets", 40, 0)
    # Without tracefs, there can be no trace buffer.
    no_tracefs = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o ro none /sys/kernel/tracing; exec "$@"', "sh"]
    # The helper measures file systems, and may be slow to start.
    frame = watch("-t", "memory", "-g", "part,holder", delay=1, prefix=no_tracefs).until(lambda each: "tmpfs /" in str(each))
    known, parts = meminfo(), frame["machine"]["memory"]
    assert sum(parts.values()) == frame["machine"]["memory_bytes"] == total(rows([frame], "memory"), "used_bytes")
    for part, expected in [("shared", known["Shmem"]), ("slab", known["Slab"]), ("page_tables", known["PageTables"]),
                           ("page_cache", known["Buffers"] + known["Cached"] - known["Shmem"])]:
        assert abs(parts[f"{part}_bytes"] - expected) < known["MemTotal"] / 100

    def held(part, **holder):
        return total([row for row in rows([frame], "memory", name=part)[0]["children"]
                      if all(row[key] == value for key, value in holder.items())], "used_bytes")
    forty = pytest.approx(40 * MIB, rel=0.1)
    assert held("page_cache", name=str(tmp_path / "cached")) == forty and holders.pop("page_cache")
    assert {part: held(part, pid=holder.pid) for part, holder in holders.items()} == dict.fromkeys(holders, forty)
    assert held("sockets_and_pipes", pid=sockets.pid) == forty
    assert held("shared", name=f"tmpfs {folder}") == 20 * MIB
    assert held("slab", name="dentry") > 0


def test_held_pages_go_by_the_stack_that_allocated_them(watch, programs):
    waiter = programs("sh", "-c", f"read go; exec {TROUBLE} piper hold pipes 24 0")
    kerntop = watch("-t", "memory", "-g", "stack", "-p", waiter.pid)
    waiter.go().next()
    frame = kerntop.until(lambda each: held_under(each, "pipe_write") > 20 * MIB)
    assert held_under(frame, "pipe_write") == pytest.approx(24 * MIB, rel=0.1)
    assert "pipe_write" in rows([frame], "memory")[0]["name"]


@pytest.mark.guest_only
@pytest.mark.sweep
@pytest.mark.parametrize("recorder", ["perf record -q -g -m 4M -o trace -e kmem:mm_page_alloc -e kmem:mm_page_free --",
                                      "trace-cmd record -q -T -b 16000 -o trace -e mm_page_alloc -e mm_page_free"])
def test_a_trace_file_with_stacks_gives_them_too(recorder, tmp_path):
    shell(f"""cd {tmp_path}; mkfifo pipe; exec 3<>pipe
              python3 -c 'import fcntl; fcntl.fcntl(3, fcntl.F_SETPIPE_SZ, 8 << 20)'
              {recorder} dd if=/dev/zero of=pipe bs=1M count=4 2>&1""")
    frame = frames_of("--input", tmp_path / "trace", "-t", "memory", "-g", "stack", "-d", 3600)[-1]
    assert held_under(frame, "pipe_write") == pytest.approx(4 * MIB, rel=0.1)


@pytest.mark.guest_only
@pytest.mark.sweep
def test_a_module_is_given_its_pages(watch, undo):
    undo("modprobe brd rd_nr=1 rd_size=65536", "modprobe -r brd")
    kerntop = watch("-t", "memory", "-g", "stack", delay=1)
    shell("dd if=/dev/zero of=/dev/ram0 bs=1M count=16 oflag=direct 2>&1")
    kerntop.catch_up()
    kerntop.next()
    assert held_under(kerntop.next(), "brd_") == pytest.approx(16 * MIB, rel=0.1)


def test_a_trace_file_without_stacks_says_so():
    done = run("--input", FIXTURES / "dd.data", "-t", "memory", "-g", "stack", "--format", "json")
    assert "has no stacks of allocations" in done.stdout
