"""Stages every scene at once, in a guest, and has them captured:  stage.py FILE"""
import os
import subprocess
import sys
import time
from pathlib import Path

from hang_scenes import Hang, MachineScenes, Stage, busy_sqlite, crash_into_hung_handler, family
from harness import BUILD, WORKLOAD, Program, eventually, shell, words
from talk_support import Talks

KINDS = [
    "flock", "inherited_flock", "posix_lock", "ofd_lock", "lease", "retry flock", "retry posix", "retry working",
    "mutex", "pi_mutex", "shared_mutex", "timed_mutex", "stdio_lock", "mutex_across_namespaces", "condition_variable",
    "mutex_deadlock", "flock_deadlock", "chain", "vfork", "pipe", "pipe moving", "unix datagrams",
    *[f"rwlock {way}" for way in ("read", "write", "timed")], "read_locked next", "read_locked queued",
    *[f"semaphore {way}" for way in ("undo", "plain", "dead", "pool", "consumers", "unused", "accepting")],
    *[f"terminal {way}" for way in ("full", "paused", "read")],
    *[f"parent {way}" for way in ("command", "pipeline", "substitution", "timeout", "healthy", "background")],
    *[f"{protocol} {way}" for protocol in ("unix", "tcp") for way in ("read", "poll", "full", "unaccepted", "late", "served")],
]
CONTAINED = ["mutex", "shared_mutex", "rwlock read", "semaphore undo", "parent command", "retry posix"]


def kernel_locks(path):
    """One writer waits for a file's i_rwsem, and another behind it for f_pos_lock."""
    holder = Program([WORKLOAD, "hold", path])
    holder.next()
    writers = Program([WORKLOAD, "writers", path, 2, "shared"])
    writers.next()
    owner = holder.go().next()["tid"]
    writers.go()

    def waiter_in(function):
        return eventually(lambda: [int(stack.parent.name) for stack in Path(f"/proc/{writers.pid}/task").glob("*/stack")
                                   if function in stack.read_text()])[0]
    return {"i_rwsem": (waiter_in("vfs_write"), owner), "f_pos_lock": (waiter_in("fdget_pos"), owner)}


def conversations(folder):
    """Clients of servers on this machine, and of an address whose packets are dropped."""
    talks, scenes = Talks(folder), {}
    backup = talks.hold(folder / "db.lock")
    shell("""ip link add near type veth peer name far; ip addr add 10.7.0.1/24 dev near; ip link set near up; ip link set far up
             ip neigh add 10.7.0.2 lladdr 02:00:00:00:00:02 dev near""")
    # Those that poll with a short time-out change their stacks faster than a guest can capture them.
    for way in ("block", "epoll"):
        scenes[f"black hole {way}"] = (talks.call("tcp:10.7.0.2:7000", "asking", way).pid, 0)
        scenes[f"name server {way}"] = (talks.call("udp:10.7.0.2:53", "asking", way).pid, 0)
        for manner in ("full", "deaf", "locking", "mute"):
            server = talks.serve(talks.address("tcp"), manner, folder / "db.lock")
            for _ in range(2 if manner == "full" else 0):
                talks.call(server.address, "late")
            client = talks.call(server.address, "flooding" if manner == "deaf" else "asking", way)
            scenes[f"{manner} server {way}"] = (client.pid, backup.pid if manner == "locking" else server.pid)
    scenes["musl"] = (talks.musl_lookup("nameserver 10.7.0.2\noptions timeout:60 attempts:3\n").pid, 0)
    scenes["musl listening"] = (talks.musl_lookup("nameserver 10.7.0.2\noptions timeout:1\n", "listen").pid, 0)
    return scenes


def main():
    stage = Stage(Path("/scratch"))
    hangs = {kind: Hang(stage, kind) for kind in KINDS}
    hangs.update({f"contained {kind}": Hang(stage, kind, contained=True) for kind in CONTAINED})
    scenes = {f"sqlite {journal}": busy_sqlite(stage, journal) for journal in ("delete", "wal")}
    scenes["core dump"] = crash_into_hung_handler(stage)
    scenes.update(kernel_locks(stage.folder / "written"))
    scenes.update(conversations(stage.folder))
    machine = MachineScenes(stage, ["once"])
    for hang in hangs.values():
        hang.go()
    machine.spring("once")
    hangs["vfork"].owner = eventually(lambda: family(hangs["vfork"].victim)[1:])[0]
    hangs["semaphore accepting"].owner = family(hangs["semaphore accepting"].victim)[1]
    machine.owners["mmap_lock"] = family(machine.victims["mmap_lock", "once"])[1]
    scenes.update({kind: (hang.victim, hang.owner) for kind, hang in hangs.items()})
    scenes.update({kind: (victim, machine.owners.get(kind, 0)) for (kind, _), victim in machine.victims.items()})
    time.sleep(1)
    cast = [word for kind, ids in scenes.items() for word in (kind, *ids)]
    status = subprocess.run(words([BUILD / "tests" / "replay" / "waits" / "record_waits", sys.argv[1], *cast])).returncode
    # The guest ends with its hangs, which is quicker than undoing them.
    os._exit(status)


main()
