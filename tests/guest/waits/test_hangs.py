"""Each kind of wait that a workload can bring about by itself, begun before kerntop and after it."""
import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from hang_scenes import HANG
from harness import KERNTOP, LINUX_5_10, SECOND, Program, descendants, eventually, frames_of, rows, total

# In a guest, replay covers these.
pytestmark = pytest.mark.sweep

# The type, and how the lock's name begins.
KINDS = {
    "flock": ("flock", "{path}"), "inherited_flock": ("flock", "{path}"), "posix_lock": ("posix_lock", "{path}"),
    "ofd_lock": ("ofd_lock", "{path}"), "mutex": ("pthread_mutex", "table_lock"), "pi_mutex": ("pthread_mutex", ""),
    "shared_mutex": ("pthread_mutex", ""), "pipe": ("pipe", "pipe:["), "unix datagrams": ("socket", "unix:{path}"),
    **{f"unix {way}": ("socket", "unix:{path}") for way in ("read", "poll", "full", "unaccepted", "late")},
    **{f"tcp {way}": ("socket", "tcp:127.0.0.1:") for way in ("read", "poll", "full", "unaccepted", "late")},
    "lease": ("lease", "{path}"),
}
if LINUX_5_10:
    # Its unix sockets do not point at their listener, so the owner is [unknown].
    del KINDS["unix unaccepted"]
STALLS = ["vfork", "chain", "mutex_deadlock", "flock_deadlock", *KINDS]
HEALTHY = ["pipe moving", "unix served", "tcp served"]
TIMES = ["before", "after"]


def waits_of(frame, pid):
    """The owner, lock, type and thread rows of the process's first thread."""
    return [(owner, lock, kind, thread) for owner in rows([frame], "stuck") for lock in owner["children"]
            for kind in lock["children"] for thread in kind["children"] if thread["tid"] == pid]


@pytest.fixture(scope="module")
def scene():
    """All hangs by kind and time, and the frames of one kerntop, up to one that has all there is to know."""
    with tempfile.TemporaryDirectory() as folder:
        hangs = {}
        for when in TIMES:
            for kind in HEALTHY + STALLS:
                name, *way = kind.split()
                path = Path(folder) / f"{when}-{kind.replace(' ', '-')}"
                hangs[kind, when] = Program([HANG, name, path, *way])
                hangs[kind, when].path = path
        kerntop = None
        try:
            for hang in hangs.values():
                hang.owner = hang.next()["owner"]
            for kind in HEALTHY + STALLS:
                hangs[kind, "before"].go()
            pids = ",".join(str(hang.pid) for hang in hangs.values())
            kerntop = Program([KERNTOP, "--format", "json", "-d", 1, "-t", "stuck", "-g", "owner,lock,type,thread", "-p", pids,
                               "--record", Path(folder) / "hangs.kt"])
            kerntop.next()
            for kind in HEALTHY + STALLS:
                hangs[kind, "after"].go()

            def is_complete(frame):
                found = {key: waits_of(frame, hang.pid) for key, hang in hangs.items() if key[0] in STALLS}
                is_sure = all(waits and waits[0][0]["certain"] != (kind == "chain") for (kind, _), waits in found.items())
                return len(kerntop.seen) > 30 or is_sure and all(
                    found["mutex", when][0][1]["name"] == "table_lock"
                    and len(found["chain", when][0][3]["chain"]) == 4
                    # Each process's symbols are read apart, so this mutex may get its name later than the other.
                    and found["chain", when][0][3]["chain_waits"][1].endswith("table_lock") for when in TIMES)
            kerntop.until(is_complete)
            frames = list(kerntop.seen)
            kerntop.stop()
            yield hangs, frames, Path(folder) / "hangs.kt"
        finally:
            for program in [*hangs.values(), *filter(None, [kerntop])]:
                program.kill()


def headline_of(scene, pid):
    return frames_of("-i", scene[2], "-p", pid)[len(scene[1]) - 1]["headline"]


@pytest.mark.parametrize("when", TIMES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_wait_names_its_lock_and_its_owner(scene, kind, when):
    hang = scene[0][kind, when]
    (owner, lock, type_row, thread), = waits_of(scene[1][-1], hang.pid)
    assert type_row["name"] == KINDS[kind][0] and lock["name"].startswith(KINDS[kind][1].format(path=hang.path))
    assert (owner["tid"], owner["certain"], owner["deadlock"], owner["task_state"]) == (hang.owner, True, False, "S")
    assert thread["chain"] == [hang.pid, hang.owner] and thread["age_ns"] >= SECOND / 10


def test_what_began_before_is_in_the_first_frame(scene):
    # Reading a process's memory may miss a frame on a slow machine, and a full channel is given a second.
    for kind in ["flock", "inherited_flock", "posix_lock", "ofd_lock", "lease", "pi_mutex", "unix read", "tcp poll"]:
        hang = scene[0][kind, "before"]
        assert [owner["tid"] for owner, *_ in waits_of(scene[1][0], hang.pid)] == [hang.owner], kind


def test_a_peer_that_moves_or_owes_nothing_is_no_hang(scene):
    for frame in scene[1]:
        assert not [kind for (kind, _), hang in scene[0].items() if kind in HEALTHY and waits_of(frame, hang.pid)]
    assert not [way for way in ("unix late", "tcp late") if waits_of(scene[1][0], scene[0][way, "after"].pid)]


@pytest.mark.parametrize("when", TIMES)
def test_a_vfork_parent_waits_for_its_child(scene, when):
    pid = scene[0]["vfork", when].pid
    (owner, _, kind, _), = waits_of(scene[1][-1], pid)
    assert kind["name"] == "vfork" and owner["certain"]
    assert f"PPid:\t{pid}\n" in Path(f"/proc/{owner['pid']}/status").read_text()


@pytest.mark.parametrize("when", TIMES)
@pytest.mark.parametrize("kind", ["mutex_deadlock", "flock_deadlock"])
def test_a_cycle_is_a_deadlock(scene, kind, when):
    hang = scene[0][kind, when]
    (owner, _, _, thread), = waits_of(scene[1][-1], hang.pid)
    assert owner["deadlock"] and owner["certain"] and set(thread["chain"]) == {hang.pid, hang.owner}
    assert when == "after" or "deadlock" in headline_of(scene, hang.pid)


@pytest.mark.parametrize("when", TIMES)
def test_one_chain_crosses_a_socket_a_mutex_and_a_file_lock(scene, when):
    hang = scene[0]["chain", when]
    (owner, _, _, thread), = waits_of(scene[1][-1], hang.pid)
    # The server has two threads, so that its stuck one is to blame is a guess.
    assert (owner["tid"], owner["task_state"], owner["condition"], owner["certain"]) == (hang.owner, "T", "stopped", False)
    _, server, worker, _ = thread["chain"]
    assert headline_of(scene, hang.pid).endswith(
        f" on unix:{hang.path}.sock for server {server}, which waits for pthread mutex table_lock, held by server {worker}, "
        f"which waits for a lock on {hang.path}, held by backup {hang.owner} (stopped; a guess).")


def test_waiter_and_owner_have_user_stacks(scene, watch):
    pid = scene[0]["mutex", "before"].pid
    kerntop = watch("-t", "stuck", "-g", "owner,lock,type,thread", "-p", pid)
    frame = kerntop.until(lambda frame: any(owner["user_frames"] and thread["user_frames"]
                                            for owner, _, _, thread in waits_of(frame, pid)))
    (owner, _, _, thread), = waits_of(frame, pid)
    assert any("take_table_lock" in name for name in thread["user_frames"])
    assert any("keep_for_ever" in name for name in owner["user_frames"])


def test_under_churn_no_owner_is_both_certain_and_wrong():
    with tempfile.TemporaryDirectory() as folder:
        frames = frames_of("-t", "stuck", "-d", 0.2, "-g", "owner,thread", "--", "sh", "-c",
                           f"exec {HANG} churn {folder}/f 6 </dev/zero >{folder}/truth", stdin=subprocess.DEVNULL)
        truth = {line["pid"]: line["owner"] for line in map(json.loads, Path(folder, "truth").read_text().splitlines())}
    claims = [(thread["tid"], owner["tid"]) for owner in rows(frames, "stuck", certain=True) for thread in owner["children"]]
    assert len(claims) > 5 and [claim for claim in claims if truth[claim[0]] != claim[1]] == []


def stuck_frame(kerntop, waiters):
    return kerntop.until(lambda frame: total(rows([frame], "stuck", certain=True), "waiters") == waiters)


def blocked_threads(pid):
    return sum("\tD (" in status.read_text() for status in Path(f"/proc/{pid}/task").glob("*/status"))


@pytest.mark.parametrize("when", TIMES)
def test_200_waiters_two_kernel_locks_deep_name_the_root(holder, workload, watch, when):
    writers = workload("writers", holder.path, 200, "shared")
    tid = holder.go().next()["tid"]
    if when == "before":
        writers.go()
        eventually(lambda: blocked_threads(writers.pid) == 200)
    kerntop = watch("-t", "stuck", "-p", writers.pid)
    if when == "after":
        writers.go()
    frame = kerntop.seen[0] if when == "before" else stuck_frame(kerntop, 200)
    owner, = rows([frame], "stuck")
    assert owner.items() >= {"pid": holder.pid, "tid": tid, "certain": True, "deadlock": False, "waiters": 200}.items()
    assert owner["task_state"] in "SD" and "handle_userfault" in owner["frames"] and owner["cgroup"].startswith("/")
    locks = {(lock["name"], lock["type"]): descendants([lock], "thread") for lock in owner["children"]}
    middle, = locks["i_rwsem", "rwsem"]
    assert "vfs_write" in middle["frames"]
    assert [row["chain"][1:] for row in locks["f_pos_lock", "mutex"]] == [[middle["tid"], tid]] * 199
    assert f"workload {writers.pid} " in frame["headline"] and \
        f"for i_rwsem of {holder.path}, held by workload {tid} (writing {holder.path})" in frame["headline"]
    holder.go()
    kerntop.until(lambda frame: not rows([frame], "stuck"))
