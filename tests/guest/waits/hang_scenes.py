"""Stages hangs with known culprits, for the live tests and for the captures that are replayed."""
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, PATIENCE, eventually, shell, words

HANG = BUILD / "tests" / "guest" / "waits" / "hang"
CONTAINER = ["unshare", "--pid", "--fork", "--ipc", "--mount-proc"]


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


def is_asleep_in(pid, functions):
    return any(function in Path(f"/proc/{pid}/stack").read_text() for function in functions.split("|"))


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return [pid] + [each for child in children.read_text().split() for each in family(int(child))]


def tell(process, line=""):
    process.stdin.write(line + "\n")
    process.stdin.flush()


class Hang:
    """One of the kinds that hang.cpp knows, with its trap set. The ids are those outside any container."""

    def __init__(self, stage, kind, contained=False, program=HANG):
        name, *way = kind.split()
        self.path = stage.folder / f"{kind.replace(' ', '-')}-{len(stage.processes)}"
        self.process = stage.start(*CONTAINER * contained, program, name, self.path, *way, stdout=subprocess.PIPE)
        told = json.loads(self.process.stdout.readline())
        inside = {}
        for pid in family(self.process.pid)[1:] if contained else []:
            for status in Path(f"/proc/{pid}/task").glob("*/status"):
                ids = status.read_text().split("NSpid:")[1].splitlines()[0].split()
                inside[int(ids[-1])] = int(ids[0])
        self.victim, self.owner = (inside.get(each, each) for each in (told["pid"], told["owner"]))

    def go(self):
        tell(self.process)
        return self


def busy_sqlite(stage, journal, prefix=()):
    """Returns a client that is in SQLite's busy handler, and the one whose transaction is in its way."""
    database = stage.folder / f"{journal}.db"
    holder, waiter = (stage.start(*prefix, "sqlite3", database, stdout=subprocess.PIPE) for _ in range(2))
    tell(holder, f"pragma journal_mode={journal}; create table t(n); begin immediate; insert into t values(1); select 'held';")
    while holder.stdout.readline() not in ("held\n", ""):
        pass
    tell(waiter, ".timeout 86400000\ninsert into t values(2);")
    eventually(lambda: is_asleep_in(family(waiter.pid)[-1], "nanosleep"))
    return family(waiter.pid)[-1], family(holder.pid)[-1]


def crash_into_hung_handler(stage):
    """Returns a process with two threads that is dumping core, and the handler."""
    setting = Path("/proc/sys/kernel/core_pattern")
    stage.change(f"echo '|/usr/bin/sleep 86400' >{setting}", f"echo '{setting.read_text().strip()}' >{setting}")
    crashed = Hang(stage, "crash").go().victim
    eventually(lambda: is_asleep_in(crashed, "pipe_write"))
    kernel_thread_starter = 2
    handler, = (pid for pid in family(kernel_thread_starter) if Path(f"/proc/{pid}/comm").read_text() == "sleep\n")
    stage.scripts.append(f"kill {handler}")
    return crashed, handler


def start_scanner(stage):
    """A stopped fanotify listener, whose leave is needed to open the file `scanned`."""
    scanner = stage.start(HANG, "scanner", stage.folder / "scanned", stdout=subprocess.PIPE)
    scanner.stdout.readline()
    scanner.send_signal(signal.SIGSTOP)
    return scanner.pid


class MachineScenes:
    """Troubles with file systems and disks, each with a victim for each of `times`. Only for a guest."""

    def __init__(self, stage, times):
        self.stage, self.times = stage, times
        self.owners, self._waiting = {}, {}
        shell("modprobe -a loop fuse dm-mod dm-delay dm-thin-pool dm-multipath dm-round-robin")
        for prepare in (self._peers, self._frozen, self._slow_disk, self._suspended, self._thin_pool, self._multipath):
            prepare()
        self.victims = {key: process.pid for key, (process, _) in self._waiting.items()}

    def spring(self, when):
        chosen = [each for (_, time), each in self._waiting.items() if time == when]
        for process, _ in chosen:
            tell(process)
        for process, functions in chosen:
            try:
                eventually(lambda: is_asleep_in(process.pid, functions))
            except AssertionError as error:
                raise AssertionError(f"{process.args} is in {Path(f'/proc/{process.pid}/stack').read_text()}") from error

    def _victims(self, kind, command, functions, first="", stdout=subprocess.DEVNULL):
        for when in self.times:
            script = f"{first}read go; {command}".replace("WHEN", when)
            process = self.stage.start("sh", "-c", script, stdout=subprocess.PIPE if first else stdout)
            if first:
                process.stdout.readline()
            self._waiting[kind, when] = (process, functions)

    def _loop(self, name, size="32M"):
        image = self.stage.folder / f"{name}.img"
        device = shell(f"truncate -s {size} {image}; losetup -f --show {image}").strip()
        self.stage.scripts.append(f"losetup -d {device}")
        return device

    def _map(self, name, table, options=""):
        self.stage.change(f"dmsetup create {name} --noudevsync {options} --table '{table}'; dmsetup mknodes",
                          f"dmsetup remove --noudevsync --deferred {name}")
        return f"/dev/mapper/{name}"

    def _mount(self, name, device):
        """An ext4 file system of its own, whose journal nothing but a victim commits."""
        place = self.stage.folder / name
        self.stage.change(f"mkdir {place}; mkfs.ext4 -q -b 4096 {device}; "
                          f"mount -o commit=3600,noinit_itable,noatime {device} {place}", f"umount -l {place}")
        return place

    def _peers(self):
        stage, folder = self.stage, self.stage.folder
        (folder / "fuse").mkdir()
        (folder / "served").mkdir()
        daemon = stage.start("bindfs", "-f", folder / "served", folder / "fuse")
        stage.scripts.append(f"umount -l {folder}/fuse")
        job = stage.start("flock", folder / "job.lock", "sleep", "infinity")
        reader = stage.start("cat")
        eventually(lambda: f"{folder}/fuse" in Path("/proc/mounts").read_text() and len(family(job.pid)) == 2)
        for process in (daemon, reader):
            process.send_signal(signal.SIGSTOP)
        self.owners.update(job=family(job.pid)[1], pipeline=reader.pid, fuse=daemon.pid, fanotify=start_scanner(stage))
        self._victims("job", f"exec flock {folder}/job.lock true", "lock_inode_wait|flock")
        self._victims("pipeline", "exec yes", "pipe_write", stdout=reader.stdin)
        self._victims("fuse", f"exec ls {folder}/fuse", "fuse_")
        self._victims("fanotify", f"exec cat {folder}/scanned", "fanotify_")

    def _frozen(self):
        place = self._mount("frozen", self._loop("frozen"))
        self._victims("frozen", f"exec touch {place}/new", "percpu_rwsem_wait")
        self._victims("exit", "exit", "percpu_rwsem_wait", first=f"exec 3>{place}/WHEN; rm {place}/WHEN; echo; ")
        self.stage.change(f"fsfreeze -f {place}", f"fsfreeze -u {place}")

    def _slow_disk(self):
        device = self._loop("slow")
        place = self._mount("slow", self._map("slow", f"0 65536 linear {device} 0"))
        files = " ".join(f"{name}.{when}" for name in ("page", "direct", "mapped") for when in self.times)
        shell(f"cd {place}; for name in {files}; do head -c 8192 /dev/zero >$name; done; touch journal; sync; "
              f"for name in {files}; do dd if=$name iflag=nocache count=0 status=none; done; touch journal")
        self._victims("page", f"exec cat {place}/page.WHEN",
                      "folio_wait_bit|wait_on_page_bit|__lock_page|generic_file_buffered_read")
        self._victims("journal", f"exec sync {place}/journal", "jbd2_log_wait_commit")
        self._victims("disk", f"exec dd if={place}/direct.WHEN iflag=direct bs=4096", "iomap_dio_rw")
        self._victims("mmap_lock", f"exec {HANG} inspected {place}/mapped.WHEN", "rwsem_down_write|vm_mmap_pgoff")
        reload = "dmsetup reload slow --table '0 65536 {}'; dmsetup resume --nolockfs --noudevsync slow"
        self.stage.change(reload.format(f"delay {device} 0 3600000"), reload.format(f"linear {device} 0"))

    def _suspended(self):
        volume = self._map("my--vg-data", f"0 131072 linear {self._loop('volume', '64M')} 0", "--uuid LVM-test")
        above = self._map("above", f"0 65536 linear {volume} 65536")
        self._victims("suspended", f"exec head -c 1 {volume}", "folio_wait_bit|_page_bit|__lock_page|generic_file_")
        self._victims("above_suspended", f"exec dd if={above} iflag=direct count=1", "direct_IO")
        self.stage.change("dmsetup suspend --noudevsync my--vg-data", "dmsetup resume --noudevsync my--vg-data")

    def _thin_pool(self):
        table = f"0 2048 thin-pool {self._loop('metadata', '8M')} {self._loop('data', '1M')} 128 0"
        shell("echo 0 >/sys/module/dm_thin_pool/parameters/no_space_timeout")
        pool = self._map("pool", table)
        shell("dmsetup message pool 0 create_thin 0")
        thin = self._map("thin", f"0 65536 thin {pool} 0")
        shell(f"dd if=/dev/zero of={thin} bs=1M count=1 oflag=direct status=none")
        self._victims("thin", f"exec dd if=/dev/zero of={thin} bs=4096 seek=4096 count=1 oflag=direct", "direct_IO")
        self.stage.scripts.append(f"dmsetup reload pool --table '{table} 1 error_if_no_space'; dmsetup resume --noudevsync pool")

    def _multipath(self):
        path = self._loop("path")
        device = self._map("paths", f"0 65536 multipath 1 queue_if_no_path 0 1 1 round-robin 0 1 1 {path} 1")
        self._victims("multipath", f"exec dd if={device} iflag=direct count=1", "direct_IO")
        self.stage.change(f"dmsetup message paths 0 fail_path {path}", f"dmsetup message paths 0 reinstate_path {path}")
