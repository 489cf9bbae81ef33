"""The tables that all processes share, each filled before kerntop starts where that leaves room to start it."""
import re
from pathlib import Path

import pytest

from harness import NOBODY, shell
from troubles import TROUBLE, first_frame, matching, setting, the

pytestmark = [pytest.mark.guest_only, pytest.mark.sweep]

EXHAUST = ["python3", "-IS", Path(__file__).with_name("exhaust.py")]


@pytest.fixture(autouse=True)
def fresh_log():
    yield
    shell("dmesg --clear")


def check(programs, table, pattern, prefix=()):
    filler = programs(*prefix, *EXHAUST, table)
    filler.next()
    found = the(first_frame(), "exhausted", pattern, "critical")
    assert shell(found["confirm"])
    return filler.pid, found


@pytest.mark.parametrize("table, name, value, pattern, party", [
    ("aio", "fs.aio-max-nr", 1024, "all 1,024 AIO requests", "victim"),
    ("terminals", "kernel.pty.max", 16, "all 15 terminals", "victim"),
    ("inotify", "fs.inotify.max_user_instances", 16, "all 16 of its inotify instances", "culprit"),
    ("udp_ports", "net.ipv4.ip_local_port_range", "40000 40099", "all 100 local UDP ports", "culprit"),
    ("tcp_memory", "net.ipv4.tcp_mem", "256 384 512", "2.0M that net.ipv4.tcp_mem allows", "culprit"),
    ("udp_memory", "net.ipv4.udp_mem", "512 768 1024", "2.0M that net.ipv4.udp_mem allows", "culprit"),
    ("orphans", "net.ipv4.tcp_max_orphans", 16, "16 orphaned sockets", None)])
def test_a_full_table_is_critical_while_it_refuses(programs, undo, table, name, value, pattern, party):
    setting(undo, name, value)
    pid, found = check(programs, table, pattern)
    assert party != "victim" or [victim["pid"] for victim in found["victims"]] == [pid]
    assert party != "culprit" or found["culprit"]["pid"] == pid


def test_open_files(programs, undo):
    setting(undo, "fs.file-max", 3000)
    # Root is exempt, and so kerntop can still start.
    pid, found = check(programs, "files", "3,000 open files", ["prlimit", "--nofile=10000", *NOBODY])
    assert found["culprit"]["pid"] == found["victims"][0]["pid"] == pid


def test_tracked_connections(programs, undo):
    undo("""modprobe -a nf_conntrack nft_ct nf_tables
            nft 'add table ip t; add chain ip t c { type filter hook output priority 0; }'
            nft 'add rule ip t c ct state new accept'""", "nft delete table ip t")
    setting(undo, "net.netfilter.nf_conntrack_max", 64)
    check(programs, "conntrack", "all 64 entries of its conntrack table")


@pytest.mark.parametrize("table, family, words", [("arp", "ipv4", "ARP"), ("ndisc", "ipv6", "IPv6 neighbour")])
def test_neighbours(programs, undo, table, family, words):
    undo("""ip link add here type veth peer name there; ip link set here up; ip link set there up
            ip addr add 10.8.0.1/24 dev here; ip addr add fd08::1/64 dev here nodad""", "ip link del here")
    setting(undo, f"net.{family}.neigh.here.retrans_time_ms", 600_000)
    setting(undo, f"net.{family}.neigh.default.gc_thresh3", 32)
    check(programs, table, f"32 entries of its {words} table")


@pytest.mark.parametrize("name, room, pattern", [("threads-max", 200, "tasks that kernel.threads-max allows"),
                                                 ("pid_max", 500, "pids that kernel.pid_max leaves")])
def test_the_machines_tasks(programs, watch, undo, name, room, pattern):
    """Nothing can be started on such a machine, so kerntop is there first."""
    kerntop = watch("-t", "stuck", delay=1)
    forker = programs("sh", "-c", f"read go; exec {TROUBLE} forker tasks")
    threads = int(re.search(r"/(\d+)", Path("/proc/loadavg").read_text())[1])
    setting(undo, f"kernel.{name}", threads + room)
    try:
        forker.go().next()
        frame = kerntop.until(lambda frame: any("calls of forker" in each["sentence"]
                                                for each in matching(frame, "exhausted", pattern)))
    finally:
        forker.kill()
        Path("/proc/sys/kernel", name).write_text("30000")
    assert the(frame, "exhausted", pattern, "critical")["culprit"]["pid"] == forker.pid
