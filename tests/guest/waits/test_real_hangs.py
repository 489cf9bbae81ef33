"""Hangs of real programs, file systems and disks, and real programs that do not hang."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import KERNTOP, LINUX_5_10, NOBODY, PATIENCE, Program, descendants, eventually, frames_of, rows, shell, words
from hang_scenes import Hang, MachineScenes, crash_into_hung_handler, family, staged, start_scanner, tell

TIMES = ["before", "after"]


stage = pytest.fixture(staged, name="stage")
shared_stage = pytest.fixture(staged, scope="module", name="shared_stage")


def wait_of(frame, pid):
    for owner in rows([frame], "stuck"):
        for lock in owner["children"]:
            if any(thread["pid"] == pid for thread in descendants([lock], "thread")):
                return owner, lock
    return None


@pytest.fixture(scope="module")
def troubles(shared_stage):
    """The scenes, and frames from before and after the second victims fell into them."""
    scenes = MachineScenes(shared_stage, TIMES)
    scenes.spring("before")
    recording = shared_stage.folder / "real.kt"
    kerntop = Program([KERNTOP, "--format", "json", "-t", "stuck", "-d", 0.5, "--record", recording])
    try:
        first = kerntop.next()
        scenes.spring("after")
        kerntop.catch_up()
        limit = len(kerntop.seen) + 20
        last = kerntop.until(lambda frame: len(kerntop.seen) > limit
                             or all(wait_of(frame, pid) for pid in scenes.victims.values()))
        kerntop.stop()
    finally:
        kerntop.kill()
    return {"victims": scenes.victims, "before": first, "after": last, "folder": shared_stage.folder, **scenes.owners,
            "disk": f"dm-{os.minor(Path('/dev/mapper/slow').stat().st_rdev)}" if LINUX_5_10 else "slow"}


def in_modules(*values):
    return pytest.param(*values, marks=pytest.mark.not_on_5_10)


@pytest.mark.guest_only
@pytest.mark.sweep
@pytest.mark.parametrize("kind, type_name, lock_name, owner_name, words", [
    ("job", "flock", "{folder}/job.lock", "sleep", "for a lock on {folder}/job.lock, held by sleep {job}."),
    ("pipeline", "pipe", "pipe:[", "cat", "] for cat {pipeline} (stopped)."),
    in_modules("fuse", "fuse", "{folder}/fuse", "bindfs", "on the FUSE mount {folder}/fuse for bindfs {fuse} (stopped)."),
    ("frozen", "percpu_rwsem", "{folder}/frozen", "[fsfreeze]", "frozen file system {folder}/frozen (fsfreeze -u thaws it)."),
    ("exit", "percpu_rwsem", "{folder}/frozen", "[fsfreeze]", None),
    ("page", "page", "{folder}/slow/page.", "[disk {disk}]", None),
    in_modules("journal", "journal", "{disk}", "[disk {disk}]", None),
    ("disk", "disk", "{disk}", "[disk {disk}]", None),
    in_modules("suspended", "device_mapper", "my-vg/data", "[device-mapper my-vg/data]",
               "device my-vg/data, which is suspended."),
    in_modules("above_suspended", "device_mapper", "my-vg/data", "[device-mapper my-vg/data]", None),
    in_modules("thin", "device_mapper", "pool", "[device-mapper pool]", None),
    in_modules("multipath", "device_mapper", "paths", "[device-mapper paths]", None),
    ("fanotify", "fanotify", "{folder}/scanned", "scanner", "for a fanotify verdict from scanner {fanotify} (stopped)."),
])
def test_a_real_hang_names_its_culprit(troubles, kind, type_name, lock_name, owner_name, words):
    for when in TIMES:
        owner, lock = wait_of(troubles[when], troubles["victims"][kind, when])
        assert (owner["name"], owner["certain"], lock["type"]) == (owner_name.format(**troubles), True, type_name), when
        assert lock["name"].startswith(lock_name.format(**troubles))
    if words:
        frame, = frames_of("-i", troubles["folder"] / "real.kt", "-n", 1, "-p", troubles["victims"][kind, "before"])
        assert " has waited at least " in frame["headline"] and words.format(**troubles) in frame["headline"]


@pytest.mark.guest_only
@pytest.mark.sweep
@pytest.mark.parametrize("when", TIMES)
def test_waits_in_modules_are_listed_with_or_without_their_types(troubles, when):
    assert wait_of(troubles[when], troubles["victims"]["fuse", when])[1]["name"] == f"{troubles['folder']}/fuse"
    _, lock = wait_of(troubles[when], troubles["victims"]["journal", when])
    assert "jbd2_log_wait_commit" in descendants([lock], "thread")[0]["frames"]


@pytest.mark.guest_only
@pytest.mark.short
def test_live_waits_on_a_crash_handler_a_scanner_and_a_retried_lock_are_named(stage, watch):
    """The one scene that each kernel plays live. Replay covers the rest."""
    crashed, handler = crash_into_hung_handler(stage)
    scanner = start_scanner(stage)
    opener = stage.start("cat", stage.folder / "scanned").pid
    owners = {crashed: ("coredump", handler), opener: ("fanotify", scanner)}
    for kind, type_name in {"retry posix": "posix_lock", "flock": "flock", "semaphore undo": "semaphore_set"}.items():
        hang = Hang(stage, kind).go()
        owners[hang.victim] = (type_name, hang.owner)

    def seen(frame, pid):
        return {(lock.get("type"), owner["pid"]) for owner in rows([frame], "stuck") for lock in owner["children"]
                if any(thread["pid"] == pid for thread in descendants([lock], "thread"))}
    watch("-t", "stuck").until(lambda frame: all(owner in seen(frame, pid) for pid, owner in owners.items()))


@pytest.mark.guest_only
@pytest.mark.sweep
def test_a_root_says_that_it_is_frozen_or_throttled(stage, cgroups, watch):
    groups = {"frozen": cgroups("cold"), "throttled": cgroups("slow")}
    waiters = {}
    for name, group in groups.items():
        holder = stage.start("sh", "-c", f"exec 3>{stage.folder}/{name}; flock 3; echo; while :; do :; done",
                             stdout=subprocess.PIPE)
        holder.stdout.readline()
        (group / "cgroup.procs").write_text(str(holder.pid))
        (group / ("cgroup.freeze" if name == "frozen" else "cpu.max")).write_text("1" if name == "frozen" else "5000 100000")
        waiters[name] = stage.start("flock", stage.folder / name, "true").pid
    kerntop = watch("-t", "stuck", "-p", ",".join(map(str, waiters.values())))
    kerntop.until(lambda frame: all((wait_of(frame, pid) or [{}])[0].get("condition") == name for name, pid in waiters.items()))
    (groups["throttled"] / "cpu.max").write_text("max")


def start_postgres(stage, needs):
    tools = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    needs(tools, "PostgreSQL")
    data = stage.folder / "data"
    subprocess.run(words([*NOBODY, tools[-1] / "initdb", "-N", "-A", "trust", "-U", "test", data]), check=True, cwd="/",
                   stdout=subprocess.DEVNULL)
    server = stage.start(*NOBODY, tools[-1] / "postgres", "-D", data, "-k", stage.folder, "-h", "", "-F",
                         "-c", "shared_memory_type=mmap", "-c", "dynamic_shared_memory_type=mmap", stderr=subprocess.DEVNULL)
    psql = [tools[-1] / "psql", "-h", stage.folder, "-U", "test", "-Atq", "postgres"]
    eventually(lambda: subprocess.run(words([*psql, "-c", ""]), capture_output=True).returncode == 0)
    return server, stage.start(*psql, stdout=subprocess.PIPE)


POOL = """
import concurrent.futures, sys, time, urllib.request
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    for line in sys.stdin:
        list(pool.map(lambda _: (urllib.request.urlopen(sys.argv[1]).read(), time.sleep(0.15)), range(16)))
        print(flush=True)
"""
JAVA = """
import java.util.concurrent.*;
class Pool { public static void main(String[] none) throws Exception {
  ExecutorService pool = Executors.newFixedThreadPool(4);
  while (System.in.read() >= 0) { pool.submit(() -> { System.gc(); }).get(); System.out.println(); } } }
"""
NGINX = """daemon off; worker_processes 2; pid {0}/nginx.pid; error_log {0}/nginx.log; events {{}}
http {{ client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0}; uwsgi_temp_path {0}; scgi_temp_path {0};
access_log off; server {{ listen 127.0.0.1:{1}; return 200 ok; }} }}"""


@pytest.mark.release
@pytest.mark.services
def test_healthy_programs_are_not_stuck_until_a_backend_is_stopped(stage, watch, needs):
    server, psql = start_postgres(stage, needs)
    port = shell("python3 -c 'import socket; s = socket.socket(); s.bind((\"127.0.0.1\", 0)); print(s.getsockname()[1])'").strip()
    (web := stage.folder / "web").mkdir()
    (web / "nginx.conf").write_text(NGINX.format(web, port))
    (stage.folder / "Pool.java").write_text(JAVA)
    stage.start("nginx", "-c", web / "nginx.conf")
    eventually((web / "nginx.pid").exists)
    pools = [stage.start("/usr/bin/python3", "-c", POOL, f"http://127.0.0.1:{port}/", stdout=subprocess.PIPE,
                         env={"no_proxy": "*"}),
             stage.start("java", "-Xshare:auto", stage.folder / "Pool.java", stdout=subprocess.PIPE)]
    stage.start("fio", "--name=ring", "--ioengine=io_uring", "--size=1M", "--rate_iops=3", "--time_based", "--runtime=1h",
                "--thread", f"--directory={stage.folder}")
    terminal, line = os.openpty()
    stage.start("bash", "--norc", "-i", stdin=line, stdout=line, stderr=line)

    def work():
        for pool in pools:
            tell(pool)
            assert pool.stdout.readline() == "\n"
        tell(psql, "select pg_backend_pid() from pg_sleep(0.3);")
        return int(psql.stdout.readline())

    backend = work()
    pids = [pid for process in stage.processes for pid in family(process.pid)]
    kerntop = watch("-t", "stuck", "-p", ",".join(map(str, pids)))
    for _ in range(5):
        kerntop.next()
    for _ in range(5):
        work()
    kerntop.catch_up()
    assert not rows(kerntop.seen, "stuck")
    # On a slow machine, the JVM's compiler does fill a CPU, and the collections that it is asked for most of an interval.
    found = [each for frame in kerntop.seen for each in frame["findings"]]
    assert not [each["sentence"] for each in found if each["kind"] not in ("busy", "gc")]

    os.kill(backend, signal.SIGSTOP)
    try:
        tell(psql, "select 1;")
        headline = kerntop.until(lambda frame: rows([frame], "stuck"))["headline"]
    finally:
        os.kill(backend, signal.SIGCONT)
        server.send_signal(signal.SIGQUIT)
        server.wait(PATIENCE)
        os.close(terminal)
        os.close(line)
    assert headline.startswith(f"psql {psql.pid} has waited at least ")
    assert headline.endswith(f" on unix:{stage.folder}/.s.PGSQL.5432 for postgres {backend} (stopped).")
