"""Stages several troubles at once, and then starts one kerntop on them."""
import contextlib
import shutil
from pathlib import Path

from harness import BUILD, KERNTOP, Program, descendants, eventually, frames_of, inside, rows, shell, total

CULPRIT = BUILD / "tests" / "guest" / "blame" / "culprit"
# Under emulation, starting among hogs would take minutes.
FIRST = ["nice", "-n", -15]
LEVELS = "process,cause,culprit,culprit_cgroup,wait,device"


def flatten(some_rows, path=None):
    """The leaves, each with the rows above it under their kinds."""
    for row in some_rows:
        here = {**(path or {}), row["kind"]: row}
        yield from flatten(row["children"], here) if row["children"] else [{**here, "leaf": row}]


class Scene(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.pids = {}
        self.frames = []

    def change(self, script, undoing):
        shell(script)
        self.callback(shell, undoing)

    def cgroup(self, name, **settings):
        folder = Path("/sys/fs/cgroup") / name
        (folder.parent / "cgroup.subtree_control").write_text("+cpu +memory +io")
        folder.mkdir()
        self.callback(folder.rmdir)
        self.callback(eventually, lambda: "populated 0" in (folder / "cgroup.events").read_text())
        for setting, value in settings.items():
            (folder / setting.replace("_", ".")).write_text(str(value))
        return folder

    def start(self, name, *arguments, cpu=None, nice=0, cgroup=None):
        prefix = inside(cgroup)
        prefix += ["taskset", "-c", cpu] if cpu is not None else []
        program = Program([*prefix, *(["nice", "-n", nice] if nice else []), CULPRIT, name, *arguments])
        self.callback(program.kill)
        program.next()
        self.pids[name] = program.pid
        return program

    def run(self, name, program, *arguments, cgroup=None):
        """Starts a standard tool under another name."""
        started = Program([*inside(cgroup), shutil.copy(shutil.which(program), self.folder / name), *arguments])
        self.callback(started.kill)
        self.pids[name] = started.pid

    def loop_device(self, number, mebibytes=64):
        image = self.folder / f"image{number}"
        self.change(f"modprobe loop && truncate -s {mebibytes}M {image} && losetup /dev/loop{number} {image}",
                    f"losetup -d /dev/loop{number}")
        return f"loop{number}"

    def volume(self, name, table):
        """A device-mapper device, named as LVM would. Returns its path."""
        self.change(f"dmsetup create --noudevsync --uuid LVM-{name} vg0-{name} --table '0 65536 {table}'",
                    f"dmsetup remove --noudevsync --retry vg0-{name}")
        return "/dev/" + shell(f"dmsetup info -c --noheadings -o blkdevname vg0-{name}").strip()

    def mount_slow_disk(self, mebibytes=128):
        slow = self.folder / "slow"
        self.change(f"mkfs.ext4 -qF -E nodiscard,assume_storage_prezeroed=1 /dev/vdc {mebibytes}M && "
                    f"mkdir {slow} && mount /dev/vdc {slow}", f"umount {slow}")
        return slow

    def watch(self, *options):
        """Starts kerntop, and waits for its first frame."""
        kerntop = Program([*FIRST, KERNTOP, "--format", "json", *options])
        self.callback(kerntop.kill)
        kerntop.next()
        return kerntop

    def record(self, count, *options):
        self.frames = frames_of("-n", count, "--record", self.folder / "scene.kt", *options, prefix=FIRST)

    def replay(self, *options):
        return frames_of("-i", self.folder / "scene.kt", *options)

    def headlines(self, name):
        return [frame["headline"] for frame in self.replay("-p", self.pids[name])]

    def sentences(self, name, severities=("warning", "critical")):
        """Of the findings that have that victim, in all frames."""
        return [finding["sentence"] for frame in self.frames for finding in frame["findings"]
                if finding["severity"] in severities
                and any(victim.get("pid") == self.pids[name] for victim in finding["victims"])]

    def blame(self, victim, frames=None, **names):
        """The time that the victim lost to whatever has these names at these levels."""
        leaves = flatten(rows(frames or self.frames, "blame", pid=self.pids[victim]))
        return sum(each["leaf"]["caused_ns"] for each in leaves
                   if all(each.get(level, {}).get("name") == name for level, name in names.items()))

    def share(self, name, tab, measure):
        """A measure of a process, as a part of the time."""
        processes = descendants(rows(self.frames, tab), "process")
        span = sum(frame["tabs"][tab]["interval_ns"] for frame in self.frames)
        return total([row for row in processes if row["pid"] == self.pids[name]], measure) / span
