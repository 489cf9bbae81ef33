"""User stacks, as the stuck tab gives them for the waiters and the owner of a pthread mutex."""
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import KERNTOP, NOBODY, descendants, eventually, rows, shell
from user_support import USER_WORKLOAD, Stage, children, clerk_frames, owner_frames, split_program, status

WAITER = "shop::post_entry(int)"
JITTED = "Cart.checkout (compiled)"
STUCK = ["-t", "stuck", "--group-by", "process,owner,lock,thread"]


def start_variants(stage):
    """The same program in many circumstances. Returns their pids by name."""
    pids = {}
    split = split_program(stage.folder / "split")
    build_id = re.search(r"Build ID: (\w+)", shell(f"readelf -n {USER_WORKLOAD}"))[1]

    def variant(name, script, prefix=()):
        folder = shutil.copytree(split, stage.folder / name)
        shell(f"cd {folder}; {script}")
        pids[name] = stage.start(*prefix, folder / "app", "ledger", 3).pid

    def contained(name, script):
        command = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", f"cd {split}; {script}"]
        pids[name] = children(stage.start(*command).pid)[0]

    def jit(name, script):
        pid = pids[name] = stage.start(*NOBODY, split / "app", "jit").pid
        stage.callback(os.unlink, f"/tmp/perf-{pid}.map")
        shell(f"map=/tmp/perf-{pid}.map; {script}")

    pids["plain"] = stage.start(USER_WORKLOAD, "ledger", 3).pid
    variant("stripped", "rm app.debug")
    variant("linked", "mkdir .debug; mv app.debug .debug", NOBODY)
    variant("checksum", "objcopy -R .note.gnu.build-id app")
    variant("wrong_checksum", "objcopy -R .note.gnu.build-id app; echo >> app.debug")
    variant("other_build", f"cp {USER_WORKLOAD.parent.parent}/workload app.debug")
    variant("forbidden_to_process", "chmod 600 app.debug", NOBODY)
    variant("forbidden_to_owner", "chown 65534 app; mv app.debug secret; chmod 600 secret; ln -s secret app.debug")
    variant("fifo", "rm app.debug; mkfifo app.debug")
    variant("cut_short", "truncate -s 3000 app.debug")
    variant("deleted", f"cp {USER_WORKLOAD} app; rm app.debug")
    (stage.folder / "deleted" / "app").unlink()
    contained("container", "exec 3<app 4<app.debug; mount -t tmpfs tmp /tmp; cd /tmp;"
                           "cat <&3 >app; cat <&4 >app.debug; chmod +x app; exec ./app jit")
    by_id = f"/usr/lib/debug/.build-id/{build_id[:2]}"
    contained("build_id", f"mount -t tmpfs debug /usr/lib/debug; mkdir -p {by_id}; cp app.debug {by_id}/{build_id[2:]}.debug;"
                          "exec ../stripped/app ledger 3")
    jit("jit", "true")
    jit("foreign_map", "chown 1234 $map")
    jit("old_map", "touch -d yesterday $map")
    jit("secret_map", f"install -m 600 $map {stage.folder}/secret; rm $map; ln -s {stage.folder}/secret $map")
    return pids


@pytest.fixture(scope="module")
def seen():
    """One run of kerntop, up to a frame that has every variant's stack."""
    with Stage() as stage:
        pids = start_variants(stage)
        eventually(lambda: status(pids["plain"])["State"] == ["S", "(sleeping)"])
        switches = status(pids["plain"])["voluntary_ctxt_switches"]
        burner = stage.start("nice", "-n", 19, USER_WORKLOAD, "ledger", 3, "burn")
        recording = stage.folder / "run.kt"
        kerntop = stage.start("nice", "-n", -5, KERNTOP, "--format", "json", "-d", 0.5, *STUCK, "--record", recording,
                              "-p", ",".join(map(str, [burner.pid, *pids.values()])))
        burning = owner_frames(kerntop.until(lambda frame: owner_frames(frame, burner.pid)), burner.pid)
        burner.kill()
        frame = kerntop.until(lambda frame: all(clerk_frames(frame, pid) for pid in pids.values())
                              and owner_frames(frame, pids["plain"]) and "shop::ledger_lock" in str(frame))
        yield SimpleNamespace(frame=frame, pids=pids, kerntop=kerntop, recording=recording, switches=switches, burner=burning,
                              frames={name: clerk_frames(frame, pid) for name, pid in pids.items()})


def test_waiter_and_owner_are_unwound_without_frame_pointers(seen):
    waiter = seen.frames["plain"]
    assert waiter[waiter.index(WAITER) - 1] == "pthread_mutex_lock"
    owner = [name.split("(")[0] for name in owner_frames(seen.frame, seen.pids["plain"]) if re.match("read$|shop|main$", name)]
    assert owner == ["read", "shop::take_order", "shop::audit", "main"]


def test_the_mutex_is_named_by_its_symbol(seen):
    assert "shop::ledger_lock" in {row["name"] for row in descendants(rows([seen.frame], "stuck"), "lock")}


@pytest.mark.parametrize("name", ["linked", "checksum", "build_id", "deleted", "container"])
def test_symbols_are_found(seen, name):
    assert WAITER in seen.frames[name]


@pytest.mark.parametrize("name", ["stripped", "wrong_checksum", "other_build", "forbidden_to_process", "forbidden_to_owner",
                                  "fifo", "cut_short"])
def test_without_a_fit_debug_file_frames_are_offsets(seen, name):
    frames = seen.frames[name]
    program, offset = frames[frames.index("pthread_mutex_lock") + 1].split("+")
    assert program == "app" and shell(f"addr2line -fCe {USER_WORKLOAD} {offset}").splitlines()[0] == WAITER


@pytest.mark.parametrize("name", ["jit", "container"])
def test_a_perf_map_names_generated_code(seen, name):
    assert JITTED in seen.frames[name][:-1]


@pytest.mark.parametrize("name", ["foreign_map", "old_map", "secret_map"])
def test_a_perf_map_that_is_not_the_process_s_own_is_ignored(seen, name):
    assert JITTED not in seen.frames[name] and any(frame.startswith("[anon]+0x") for frame in seen.frames[name])


def test_the_target_is_never_woken(seen):
    assert status(seen.pids["plain"])["voluntary_ctxt_switches"] == seen.switches


def test_the_helper_is_ordinary_and_dies_with_kerntop_and_the_recording_keeps_the_names(seen):
    helper, = [pid for pid in children(seen.kerntop.pid) if status(pid)["Name"] == ["kt-helper"]]
    assert Path(f"/proc/{helper}/oom_score_adj").read_text() == "1000\n"
    assert os.getpriority(os.PRIO_PROCESS, helper) >= 0
    assert all(re.match("/$|socket:", os.readlink(fd)) for fd in sorted(Path(f"/proc/{helper}/fd").iterdir())[:3])
    eventually(lambda: len(os.listdir(f"/proc/{helper}/fd")) == 4)

    def recorded():
        done = subprocess.run([KERNTOP, "-i", seen.recording, "--format", "json", *STUCK], capture_output=True, text=True)
        return WAITER in done.stdout
    eventually(recorded)
    seen.kerntop.kill()
    eventually(lambda: not status(helper))


def test_an_owner_that_runs_is_sampled(seen):
    assert seen.burner[0] == "shop::burn_in_user()" and any(name.startswith("shop::audit(") for name in seen.burner)
