"""Incidents among services in the cgroups of pods and systemd units, for the first screen and for the docs."""
import hashlib
import os
import shutil
import signal
import uuid
from pathlib import Path

from harness import BUILD, Program, eventually, inside, shell
from runtimes import POSTGRES, Postgres
from scenes import Scene


class Services(Scene):
    def below(self, parent, name, **settings):
        if not Path("/sys/fs/cgroup", parent).exists():
            self.cgroup(parent)
        return self.cgroup(f"{parent}/{name}", **settings)

    def unit(self, name, **settings):
        return self.below("system.slice", f"{name}.service", **settings)

    def pod(self, namespace, name, container, **settings):
        """The cgroup of a pod's one container, and the link that the kubelet would make for it."""
        identity = hashlib.sha256(name.encode()).hexdigest()
        pod = f"kubepods-pod{str(uuid.UUID(identity[:32])).replace('-', '_')}.slice"
        self.below("kubepods.slice", pod, **settings)
        link = f"/var/log/containers/{name}_{namespace}_{container}-{identity}.log"
        self.change(f"mkdir -p /var/log/containers; ln -s 0.log {link}", f"rm {link}")
        return self.cgroup(f"kubepods.slice/{pod}/cri-containerd-{identity}.scope")

    def hang(self, name, kind, cgroup, owner_cgroup):
        program = Program([*inside(cgroup), shutil.copy(BUILD / "tests/guest/waits/hang", self.folder / name),
                           kind, self.folder / "db"])
        self.callback(program.kill)
        (owner_cgroup / "cgroup.procs").write_text(str(program.next()["owner"]))
        self.pids[name] = program.go().pid


# Each stages its trouble, and returns what the first screen must say of it.

def chain(scene):
    scene.hang("client", "chain", scene.pod("shop", "web-2", "app"), scene.unit("backup"))
    return ["(shop/web-2/app) has waited", "held by backup", "(backup.service, stopped"]


def noisy_neighbour(scene):
    scene.start("api", "bursts", 0.01, 0.002, cpu=0, cgroup=scene.pod("shop", "api-0", "api"))
    media = scene.unit("transcode", cpu_weight=400)
    for _ in range(2):
        scene.start("encoder", "hog", cpu=0, cgroup=media)
    scene.start("bystander", "hog", cpu=1, cgroup=scene.unit("report"))
    return ["shop/api-0", "waiting for a CPU", "behind encoder", "transcode.service"]


def backup(scene):
    slow = scene.mount_slow_disk()
    shell(f"dd if=/dev/zero of={slow}/archive bs=1M count=4 conv=fsync status=none")
    scene.start("db", "commit", slow / "log", cgroup=scene.pod("shop", "db-0", "db"))
    scene.start("backup", "flood", slow / "archive", 32, cgroup=scene.unit("backup"))
    return ["shop/db-0", "on vdc", "behind backup", "backup.service"]


def quota(scene):
    scene.start("worker", "hog", cgroup=scene.pod("shop", "queue-1", "worker", cpu_max="20000 100000"))
    return ["shop/queue-1", "cpu.max of 20"]


def thrashing(scene):
    slow = scene.mount_slow_disk()
    shell(f"dd if=/dev/zero of={slow}/index bs=1M count=8 conv=fsync status=none")
    scene.start("search", "reread", slow / "index", cgroup=scene.pod("shop", "search-0", "search", memory_max="4M"))
    return ["shop/search-0", "memory.max of 4"]


def soft_limit(scene):
    scene.start("cache", "grow", 64, cgroup=scene.unit("cache", memory_high="8M")).go()
    return ["cache.service", "memory.high of 8"]


def io_limit(scene):
    shell(f"dd if=/dev/zero of={scene.folder}/table bs=1M count=4 conv=fsync status=none")
    device = Path("/sys/block/vda/dev").read_text().strip()
    scene.start("export", "reread", scene.folder / "table", "direct", cgroup=scene.unit("export", io_max=f"{device} riops=20"))
    return ["export.service", "io.max of vda riops=20"]


def dirty_pages(scene):
    slow = scene.mount_slow_disk()
    scene.change("echo 2000000 >/proc/sys/vm/dirty_bytes", "echo 20 >/proc/sys/vm/dirty_ratio")
    scene.start("logger", "dirty", slow / "log", 64, cgroup=scene.unit("logger"))
    return ["logger.service", "dirty throttling on vdc"]


def outage(scene):
    """A database behind an open transaction, and a server without descriptors."""
    database, billing, web, proxy = scene.pod("shop", "db-0", "db"), scene.unit("billing"), scene.unit("web"), scene.unit("proxy")
    server = scene.enter_context(Postgres(POSTGRES[0].values[0]))
    for pid in shell(f"echo {server.pid}; pgrep -P {server.pid}").split():
        shell(f"echo {pid} >{database}/cgroup.procs || true")
    (billing / "cgroup.procs").write_text(str(server.session("begin; update t set n = 2").pid))
    for _ in range(4):
        (web / "cgroup.procs").write_text(str(server.session("update t set n = 3", waits=True).pid))
    full = Program([*inside(proxy), BUILD / "tests/guest/resources/trouble", "proxy", "descriptors", 1024])
    scene.callback(full.kill)
    full.next()
    scene.pids["postgres"] = server.pid
    return ["in a transaction", "billing.service", "all 1,024 of its descriptors"]


def three_at_once(scene):
    """Clients of a stopped FUSE daemon, a database behind a backup, and a worker at its quota."""
    mount = scene.folder / "fuse"
    scene.change(f"modprobe fuse; mkdir {mount} {scene.folder}/served", f"umount -l {mount}")
    daemon = Program(["bindfs", "-f", scene.folder / "served", mount])
    eventually(lambda: str(mount) in Path("/proc/mounts").read_text())
    os.kill(daemon.pid, signal.SIGSTOP)
    for _ in range(3):
        scene.callback(Program(["ls", mount]).kill)
    scene.callback(daemon.kill)
    backup(scene)
    quota(scene)
    return [f"bindfs {daemon.pid} (stopped)", "behind backup", "cpu.max of 20"]


INCIDENTS = [chain, outage, three_at_once, noisy_neighbour, backup, quota, thrashing, soft_limit, io_limit, dirty_pages]
