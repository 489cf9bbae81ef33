"""Hangs of real programs, file systems and disks, and real programs that do not hang."""
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import KERNTOP, NOBODY, PATIENCE, Program, descendants, eventually, frames_of, rows, shell, words

TIMES = ["before", "after"]


class Stage:
    """Starts programs, each in a process group of its own, and clears up in reverse."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.scripts = []

    def start(self, *command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "cwd": "/", **options}
        self.processes.append(subprocess.Popen(words(command), start_new_session=True, text=True, **options))
        return self.processes[-1]

    def change(self, script, undoing):
        output = shell(script)
        self.scripts.append(undoing)
        return output.strip()

    def clear(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        for script in reversed(self.scripts):
            subprocess.run(["bash", "-c", script], check=False)
        for process in self.processes:
            process.wait(PATIENCE)


def staged():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chmod(folder, 0o777)
        stage = Stage(Path(folder))
        try:
            yield stage
        finally:
            stage.clear()


stage = pytest.fixture(staged, name="stage")
shared_stage = pytest.fixture(staged, scope="module", name="shared_stage")


def is_asleep_in(pid, functions):
    return any(function in Path(f"/proc/{pid}/stack").read_text() for function in functions.split("|"))


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return [pid] + [each for child in children.read_text().split() for each in family(int(child))]


def wait_of(frame, pid):
    for owner in rows([frame], "stuck"):
        for lock in owner["children"]:
            if any(thread["pid"] == pid for thread in descendants([lock], "thread")):
                return owner, lock
    return None


def tell(process, line=""):
    process.stdin.write(line + "\n")
    process.stdin.flush()


def loop_disk(stage, name, through="{device}"):
    """An ext4 file system of its own, so that the test's own files stay out of trouble."""
    place = stage.folder / name
    device = stage.change(f"truncate -s 32M {place}.img; mkdir {place}; losetup -f --show {place}.img",
                          f"losetup -j {place}.img -nO NAME | xargs losetup -d")
    stage.change(f"{through.format(device=device)} >{place}.name; mkfs.ext4 -q -b 4096 $(cat {place}.name)", "true")
    # Nothing but the test may commit the journal, or be adding to it when the disk stalls.
    stage.change(f"mount -o commit=3600,noinit_itable,noatime $(cat {place}.name) {place}", f"umount -l {place}")
    return place


@pytest.fixture(scope="module")
def troubles(shared_stage):
    """The victims' pids, the culprits, a frame that has them all, and a recording of it."""
    stage, folder = shared_stage, shared_stage.folder
    shell("modprobe -a loop fuse dm-mod")
    frozen = loop_disk(stage, "frozen", "echo {device}")
    stage.scripts.append("dmsetup remove --noudevsync --deferred held")
    held = loop_disk(stage, "held", "dmsetup create held --noudevsync --table '0 65536 linear {device} 0'; "
                                    "dmsetup mknodes; echo /dev/mapper/held")
    shell(f"cd {held}; for name in page direct; do for when in before after; do head -c 8192 /dev/urandom >$name.$when; done; "
          "done; touch journal; sync; for name in page.*; do dd if=$name iflag=nocache count=0 status=none; done; "
          "touch journal")
    (folder / "fuse").mkdir()
    daemon = stage.start("bindfs", "-f", frozen, folder / "fuse")
    stage.scripts.append(f"umount -l {folder}/fuse")
    eventually(lambda: f"{folder}/fuse" in Path("/proc/mounts").read_text())
    job = stage.start("flock", folder / "job.lock", "sleep", "infinity")
    reader = stage.start("cat")
    eventually(lambda: len(family(job.pid)) == 2)

    commands = {
        "flock": (f"flock {folder}/job.lock true", "lock_inode_wait|flock"),
        "pipeline": ("yes", "pipe_write"),
        "fuse": (f"ls {folder}/fuse", "fuse_"),
        "frozen": (f"touch {frozen}/new", "percpu_rwsem_wait"),
        "page": (f"cat {held}/page.WHEN", "folio_wait_bit|wait_on_page_bit|__lock_page|generic_file_buffered_read"),
        "journal": (f"sync {held}/journal", "jbd2_log_wait_commit"),
        "disk": (f"dd if={held}/direct.WHEN iflag=direct bs=4096", "iomap_dio_rw"),
    }
    victims = {(kind, when): stage.start("sh", "-c", "read go; exec " + command.replace("WHEN", when),
                                         stdout=reader.stdin if kind == "pipeline" else subprocess.DEVNULL)
               for kind, (command, _) in commands.items() for when in TIMES}
    for when in TIMES:
        victims["exit", when] = stage.start("sh", "-c", f"exec 3>{frozen}/{when}; rm {frozen}/{when}; echo; read go; exit",
                                            stdout=subprocess.PIPE)
        victims["exit", when].stdout.readline()
    for process in (daemon, reader):
        process.send_signal(signal.SIGSTOP)
    stage.change(f"fsfreeze -f {frozen}; touch {held}/journal; dmsetup suspend --nolockfs --noudevsync held",
                 f"dmsetup resume --noudevsync held; fsfreeze -u {frozen}")

    def spring(when):
        for kind in [*commands, "exit"]:
            tell(victims[kind, when])
        for kind, (_, functions) in {**commands, "exit": ("", "percpu_rwsem_wait")}.items():
            eventually(lambda: is_asleep_in(victims[kind, when].pid, functions))

    spring("before")
    kerntop = Program([KERNTOP, "--format", "json", "-t", "stuck", "-d", 0.5, "--record", folder / "real.kt"])
    try:
        first = kerntop.next()
        spring("after")
        kerntop.catch_up()
        limit = len(kerntop.seen) + 20
        last = kerntop.until(lambda frame: len(kerntop.seen) > limit
                             or all(wait_of(frame, each.pid) for each in victims.values()))
        kerntop.stop()
    finally:
        kerntop.kill()
    disk = Path("/dev/mapper/held").stat().st_rdev
    return {"victims": victims, "before": first, "after": last, "folder": folder, "job": family(job.pid)[1],
            "reader": reader.pid, "daemon": daemon.pid, "disk": f"dm-{os.minor(disk)}"}


@pytest.mark.guest_only
@pytest.mark.parametrize("kind, type_name, lock_name, owner_name, ending", [
    ("flock", "flock", "{folder}/job.lock", "sleep", "for a lock on {folder}/job.lock, held by sleep {job}"),
    ("pipeline", "pipe", "pipe:[", "cat", "] for cat {reader} (stopped)"),
    pytest.param("fuse", "fuse", "{folder}/fuse", "bindfs", "on the FUSE mount {folder}/fuse for bindfs {daemon} (stopped)",
                 marks=pytest.mark.not_on_5_10),
    ("frozen", "percpu_rwsem", "{folder}/frozen", "[fsfreeze]", "frozen file system {folder}/frozen (fsfreeze -u thaws it)"),
    ("exit", "percpu_rwsem", "{folder}/frozen", "[fsfreeze]", None),
    ("page", "page", "{folder}/held/page.", "[disk {disk}]", None),
    pytest.param("journal", "journal", "{disk}", "[disk {disk}]", None, marks=pytest.mark.not_on_5_10),
    ("disk", "disk", "{disk}", "[disk {disk}]", None),
])
@pytest.mark.short
def test_a_real_hang_names_its_culprit(troubles, kind, type_name, lock_name, owner_name, ending):
    for when in TIMES:
        owner, lock = wait_of(troubles[when], troubles["victims"][kind, when].pid)
        assert (owner["name"], owner["certain"], lock["type"]) == (owner_name.format(**troubles), True, type_name), when
        assert lock["name"].startswith(lock_name.format(**troubles))
    if ending:
        headline = frames_of("-i", troubles["folder"] / "real.kt", "-n", 1, "-p", troubles["victims"][kind, "before"].pid)[0]
        assert " has waited at least " in headline["headline"] and headline["headline"].endswith(ending.format(**troubles) + ".")


@pytest.mark.guest_only
@pytest.mark.parametrize("when", TIMES)
def test_waits_in_modules_are_listed_with_or_without_their_types(troubles, when):
    assert wait_of(troubles[when], troubles["victims"]["fuse", when].pid)[1]["name"] == f"{troubles['folder']}/fuse"
    _, lock = wait_of(troubles[when], troubles["victims"]["journal", when].pid)
    assert "jbd2_log_wait_commit" in descendants([lock], "thread")[0]["frames"]


@pytest.mark.guest_only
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
    assert not rows(kerntop.seen, "stuck") and not any(frame.get("headline") for frame in kerntop.seen)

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
