"""Stacks of programs that are built, linked or loaded in less usual ways."""
import re

import pytest

from harness import eventually, frames_of, shell
from user_support import USER_WORKLOAD, Stage, clerk_frames, explain, owner_frames

STUCK = ["-t", "stuck", "--group-by", "process,owner,lock,thread"]


def test_one_frame_has_inlined_functions_and_code_that_was_copied():
    with Stage() as stage:
        debug = f"{USER_WORKLOAD}_debug"
        shell(f"cd {stage.folder}; objcopy --only-keep-debug --compress-debug-sections {debug} app.debug;"
              f"objcopy --strip-all --add-gnu-debuglink=app.debug {debug} app")
        inlining = [stage.start(program, "ledger", 1).pid for program in (debug, stage.folder / "app")]
        copied = stage.start(USER_WORKLOAD, "huge", 1).pid
        assert re.search(r"r-xp 0+ 00:00 0 *$", shell(f"cat /proc/{copied}/maps"), re.MULTILINE)
        pids = [*inlining, copied]

        def only_frame():
            frame, = frames_of(*STUCK, "-n", 1, "-d", 0.3, "-p", ",".join(map(str, pids)))
            # A run that ends has its stacks, or says why not.
            whole = all(owner_frames(frame, pid) and clerk_frames(frame, pid) for pid in pids)
            assert whole or "in time" in str(frame["blind"]) or "not been read yet" in str(frame["blind"])
            return whole and frame
        frame = eventually(only_frame)
    for pid in inlining:
        assert owner_frames(frame, pid)[:3] == ["read", "shop::read_order(int) [inlined]", "shop::take_order(int)"]
    assert "shop::post_entry(int)" in clerk_frames(frame, copied) and "main" in owner_frames(frame, copied)


@pytest.mark.x86_only
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_callers_are_found_in_a_program_that_uses_musl(linking):
    with Stage() as stage:
        page = explain(stage.start(USER_WORKLOAD.with_name(f"musl_workload_{linking}")).pid)
    assert re.search(r"< _*pthread_mutex_lock < post_entry < clerk < ", page)
    assert "< read < take_order < main < " in page and "rehearse" not in page
