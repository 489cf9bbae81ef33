"""glibc's locks, semaphores, terminals, children and retried file locks, outside a container and inside one."""
import subprocess
import time

import pytest

from hang_scenes import Hang, busy_sqlite, family, staged
from harness import KERNTOP, PATIENCE, Program, frames_of, rows, total

pytestmark = pytest.mark.sweep

# The type, what the first step says, and whether the owner is certain.
STALLS = {
    **{f"rwlock {way}": ("pthread_rwlock", "for pthread rwlock config_lock", True) for way in ("read", "write", "timed")},
    **{f"read_locked {way}": ("pthread_rwlock", "for read-locked pthread rwlock config_lock", False)
       for way in ("next", "queued")},
    "stdio_lock": ("pthread_mutex", "for stdio lock ", True),
    "timed_mutex": ("pthread_mutex", "for pthread mutex ", True),
    "shared_mutex": ("pthread_mutex", "for pthread mutex ", True),
    "mutex_across_namespaces": ("pthread_mutex", "for pthread mutex ", False),
    "semaphore undo": ("semaphore_set", "for System V semaphore semid 0[1]", True),
    "semaphore plain": ("semaphore_set", "for System V semaphore semid 0[1]", False),
    "semaphore dead": ("semaphore_set", "for System V semaphore semid 0[1]", False),
    "terminal full": ("tty", "on the full terminal /dev/pts/", True),
    "terminal paused": ("tty", "on the terminal /dev/pts/", False),
    **{f"parent {way}": ("child", "for its child", True) for way in ("command", "pipeline", "substitution", "timeout")},
    "retry flock": ("flock", "for a lock on {path} that it keeps trying", True),
    "retry posix": ("posix_lock", "for a lock on {path} that it keeps trying", True),
}
HEALTHY = ["condition_variable", "terminal read", "parent healthy", "parent background", "retry working",
           *[f"semaphore {way}" for way in ("pool", "consumers", "unused", "accepting")]]
CASES = [(kind, contained) for kind in STALLS for contained in (False, True) if not (contained and "across" in kind)]

stage = pytest.fixture(staged, name="stage")
shared_stage = pytest.fixture(staged, scope="module", name="shared_stage")


def seen(frame, tid):
    """The type, first step, owner and certainty of a thread's wait."""
    for owner in rows([frame], "stuck"):
        for kind in owner["children"]:
            for thread in kind["children"]:
                if thread["tid"] == tid:
                    return kind["name"], thread["chain_waits"][0], owner.get("tid") or 0, owner["certain"]
    return None


def is_right(frame, kind, hang):
    type_name, words, certain = STALLS[kind]
    found = seen(frame, hang.victim)
    return (found and (found[0], *found[2:]) == (type_name, hang.owner, certain)
            and found[1].startswith(words.format(path=hang.path)))


@pytest.fixture(scope="module")
def scene(shared_stage):
    hangs = {(kind, contained): Hang(shared_stage, kind, contained).go()
             for kind, contained in CASES + [(kind, False) for kind in HEALTHY]}
    clients = {journal: busy_sqlite(shared_stage, journal) for journal in ("delete", "wal")}
    pids = ",".join(str(pid) for process in shared_stage.processes for pid in family(process.pid))
    recording = shared_stage.folder / "local.kt"
    kerntop = Program([KERNTOP, "--format", "json", "-d", 1, "-t", "stuck,why", "-g", "owner,type,thread", "--rows", 0,
                       "-p", pids, "--record", recording])
    try:
        # A slow guest takes long to read this many processes. After that, each case says what it lacks.
        deadline = time.monotonic() + 0.75 * PATIENCE
        kerntop.until(lambda frame: time.monotonic() > deadline or (
            len(kerntop.seen) > 2 and all(is_right(frame, case[0], hangs[case]) for case in CASES)))
        frames = list(kerntop.seen)
        kerntop.stop()
    finally:
        kerntop.kill()
    return hangs, frames, clients, recording


@pytest.mark.parametrize("kind, contained", CASES)
def test_a_local_wait_names_its_owner(scene, kind, contained):
    hang = scene[0][kind, contained]
    assert is_right(scene[1][-1], kind, hang), (seen(scene[1][-1], hang.victim), hang.owner)


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_wait_for_work_stays_idle(scene, kind):
    assert not any(seen(frame, scene[0][kind, False].victim) for frame in scene[1])


@pytest.mark.parametrize("journal, suffix", [("delete", ".db"), ("wal", ".db-shm")])
def test_sqlites_busy_handler_waits_for_the_open_transaction(scene, shared_stage, journal, suffix):
    waiter, holder = scene[2][journal]
    frame = scene[1][-1]
    words = f"for a lock on {shared_stage.folder}/{journal}{suffix} that it keeps trying"
    assert seen(frame, waiter) == ("posix_lock", words, holder, True)
    assert total(rows([frame], "why", pid=waiter), "lock_wait_ns") > frame["interval_ns"] / 2


def test_the_finding_is_about_the_child_and_not_its_shell(scene):
    hang = scene[0]["parent command", False]
    child = family(hang.victim)[1]

    def headline(*pids):
        return frames_of("-i", scene[3], "-p", ",".join(map(str, pids)))[len(scene[1]) - 1]["headline"]
    assert headline(hang.victim, child).startswith(f"flock {child} has waited ")
    words = f" for its child flock {child}, which waits for a lock on {hang.path}, held by hang {hang.owner}"
    assert words in headline(hang.victim)


def test_short_waits_for_glibcs_locks_count_as_lock_time(stage):
    pids = {way: Hang(stage, f"turns {way}").go().victim for way in ("plain", "timed", "robust", "rwlock", "stdio")}
    frames = frames_of("-t", "why", "--rows", 0, "-n", 2, "-p", ",".join(map(str, pids.values())), stdin=subprocess.DEVNULL)
    shares = {way: total(rows(frames, "why", pid=pid), "lock_wait_ns") / total(frames, "interval_ns")
              for way, pid in pids.items()}
    assert min(shares.values()) > 0.5, shares
