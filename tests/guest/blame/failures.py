"""More incidents, of the kinds that are no stall: with those of incidents.py, there is one of every kind of finding."""
import shutil
import subprocess
from pathlib import Path

from harness import MIB, Program, eventually, inside, shell
from runtimes import HERE
from talk_support import Talks
from troubles import TROUBLE


def start(scene, *command, cgroup=None):
    program = Program([*inside(cgroup), *command])
    scene.callback(program.kill)
    return program


def proxy_chain(scene):
    web, proxy, shop, cron = (inside(scene.unit(name)) for name in ("probe", "nginx", "app", "backup"))
    talks = scene.enter_context(Talks(scene.folder))
    talks.talker("hold", scene.folder / "db.lock", "backup", prefix=cron).next()
    app = talks.serve("tcp:127.0.0.1:9000", "locking", scene.folder / "db.lock", name="app", prefix=shop)
    talks.nginx((8080, "127.0.0.1:9000"), prefix=proxy)
    scene.pids["curl"] = talks.curl("127.0.0.1:8080", prefix=web).pid
    eventually(lambda: "lock" in Path(f"/proc/{app.pid}/wchan").read_text())
    return ["for an answer from nginx", "held by backup"]


def deadlock_and_black_hole(scene):
    ledger = scene.unit("ledger")
    scene.hang("ledger", "mutex_deadlock", ledger, ledger)
    scene.change("nft 'table inet lost { chain in { type filter hook input priority 0; ip daddr 127.0.0.7 drop; }; }'",
                 "nft delete table inet lost")
    billing = inside(scene.unit("billing"))
    scene.enter_context(Talks(scene.folder)).call("tcp:127.0.0.7:5432", name="billing", prefix=billing)
    return ["a deadlock", "127.0.0.7:5432"]


def restarts(scene):
    start(scene, TROUBLE, "keeper", "supervise", "indexer", "segv", 700, cgroup=scene.unit("indexer")).next()
    start(scene, TROUBLE, "cache", "hold", "heap", 10, 2, cgroup=scene.unit("cache", memory_max=400 * MIB)).next()
    scene.callback(shell, "dmesg --clear")
    return ["crash loop", "grows by"]


def storm(scene):
    start(scene, TROUBLE, "spawner", "storm", cgroup=scene.unit("cron")).next()
    return ["processes named spawner"]


def burner(scene):
    start(scene, TROUBLE, "miner", "spin", cgroup=scene.unit("report")).next()
    return ["burn_cycles"]


def collector(scene):
    java = shutil.which("java")
    start(scene, java, "-XX:+UseSerialGC", HERE / "Locks.java", "collecting", cgroup=scene.pod("shop", "search-1", "app")).next()
    return ["garbage collection"]


def wreckage(scene):
    """All of it is over, and only in the kernel's log."""
    scene.callback(shell, "dmesg --clear")
    start(scene, TROUBLE, "importer", "hold", "heap", 64, 0,
          cgroup=scene.unit("import", memory_max=16 * MIB, memory_swap_max=0)).process.wait()
    start(scene, TROUBLE, "resizer", "end", "segv").process.wait()
    slow = scene.mount_slow_disk()
    scene.change("echo 1 >/proc/sys/kernel/hung_task_timeout_secs", "echo 120 >/proc/sys/kernel/hung_task_timeout_secs")
    shell(f"fsfreeze -f {slow}")
    hung = start(scene, "touch", slow / "file")
    eventually(lambda: "INFO: task touch" in shell("dmesg"))
    shell(f"fsfreeze -u {slow}")
    hung.process.wait()
    shell(f"mount -o remount,errors=remount-ro {slow}; echo on purpose >/sys/fs/ext4/vdc/trigger_fs_error")
    subprocess.run(["dd", f"if={scene.volume('broken', 'error')}", "of=/dev/null", "count=1"], capture_output=True)
    return ["went read-only"]


FAILURES = [proxy_chain, deadlock_and_black_hole, restarts, storm, burner, collector, wreckage]
