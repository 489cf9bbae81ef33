"""A mount that hangs is an ordinary reason to start kerntop, so it may be the user's home."""
import os
import subprocess

import pytest

from harness import SECOND, frames_of, run, shell

pytestmark = pytest.mark.guest_only


@pytest.fixture
def hung(tmp_path):
    """A FUSE mount whose daemon never answers."""
    shell("modprobe fuse")
    folder = tmp_path / "hung"
    folder.mkdir()
    device = os.open("/dev/fuse", os.O_RDWR)
    subprocess.run(["mount", "-i", "-t", "fuse", "-o", f"fd={device},rootmode=40000,user_id=0,group_id=0,default_permissions",
                    "hung", folder], pass_fds=[device], check=True)
    yield folder
    os.close(device)
    shell(f"umount -l {folder}")


def test_the_screen_comes_up_under_a_hung_home(hung, terminal):
    terminal.resize(200, 30)
    terminal.start("-t", "sched", prefix=["env", "-u", "XDG_CONFIG_HOME", f"HOME={hung}/home"])
    terminal.expect("config is not read, because its mount does not answer")
    terminal.press("q").expect("status 0")


@pytest.mark.sweep
def test_a_hung_output_is_named_and_the_recording_goes_on(hung, tmp_path):
    done = run("-t", "sched", "-d", 0.2, "-n", 15, "-o", hung / "log", "--record", tmp_path / "well.kt", status=1)
    assert f"{hung}/log is held up" in done.stderr and "well.kt" not in done.stderr
    assert len(frames_of("-i", tmp_path / "well.kt", "--rows", 1)) >= 15


@pytest.mark.sweep
def test_a_hung_working_directory_holds_up_no_other_file(tmp_path):
    script = """modprobe fuse; mkdir source mount; bindfs -f -o attr_timeout=0,default_permissions source mount & daemon=$!
        until mountpoint -q mount; do sleep 0.1; done; cd mount; kill -STOP $daemon
        "$@"; status=$?; cd /; kill -CONT $daemon; kill $daemon; wait; exit $status"""
    done = run("-t", "sched", "-d", 0.2, "-n", 2, "-o", tmp_path / "log.json", "--record", tmp_path / "well.kt",
               prefix=["bash", "-c", script, "bash"], cwd=tmp_path)
    assert done.stderr == "" and len((tmp_path / "log.json").read_text().splitlines()) == 2


@pytest.mark.sweep
def test_a_full_file_system_is_found_beside_a_hung_mount(hung, undo, tmp_path):
    undo(f"mkdir {tmp_path}/full; mount -t tmpfs -o size=4M full {tmp_path}/full; cat /dev/zero >{tmp_path}/full/log || true",
         f"umount {tmp_path}/full")
    frames = frames_of("-n", 3, "-t", "stuck")
    assert all(f"{tmp_path}/full has used all 4.0M" in frame["headline"] and frame["interval_ns"] < 2 * SECOND
               for frame in frames[1:])
