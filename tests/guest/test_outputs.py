"""A live run's files: nothing is destroyed or leaked, and each goes on by itself."""
import shutil
import subprocess

import pytest

from harness import KERNTOP, PATIENCE, eventually, frames_of, rows, run, shell


@pytest.fixture
def quick(workload):
    """The options of a short and cheap run."""
    return ["-t", "sched", "-p", workload("idle", 0).pid, "-d", 0.1]


def test_a_restart_keeps_the_incident_log_and_continues_other_output(quick, tmp_path):
    log, frames = tmp_path / "incidents.log", tmp_path / "frames.json"
    log.write_text("last night\n")
    run(*quick, "-n", 1, "--format", "incidents", "-o", log)
    assert log.read_text() == "last night\n"
    for _ in range(2):
        run(*quick, "-n", 2, "-o", frames, "--record", tmp_path / "night.kt", "--append")
    assert len(frames.read_text().splitlines()) == len(frames_of("-i", tmp_path / "night.kt")) == 4


def test_neither_the_output_nor_rotation_replaces_other_data(quick, tmp_path):
    night = tmp_path / "night.kt"
    assert "belongs to the recording" in run(*quick, "--record", night, "-o", f"{tmp_path}/./night.kt", status=2).stderr
    (tmp_path / "link").symlink_to(night)
    assert "will not overwrite" in run(*quick, "--record", night, "--format", "prometheus", "-o", tmp_path / "link",
                                       status=1).stderr
    assert frames_of("-i", night)
    (tmp_path / "night.kt.1").write_text("notes\n")
    assert "not a recording" in run(*quick, "--record", night, "--append", "--record-limit", "8K", status=1).stderr
    assert (tmp_path / "night.kt.1").read_text() == "notes\n"


@pytest.mark.parametrize("lost, kept, status", [("metrics/node.prom", "night/a.kt", 0), ("night/a.kt", "metrics/node.prom", 1)])
def test_a_folder_that_is_gone_for_a_while_stops_no_other_output(lost, kept, status, quick, tmp_path):
    lost, kept = tmp_path / lost, tmp_path / kept
    for path in (lost, kept):
        path.parent.mkdir()
    options = [*quick, "-o", tmp_path / "metrics/node.prom", "--record", tmp_path / "night/a.kt"]
    with subprocess.Popen([KERNTOP, *map(str, options)], stderr=subprocess.PIPE, text=True) as kerntop:
        try:
            eventually(lambda: all(path.exists() and path.stat().st_size > 200 for path in (lost, kept)))
            eventually(lambda: shutil.rmtree(lost.parent, ignore_errors=True) or not lost.parent.exists())
            assert "it is tried again" in kerntop.stderr.readline()
            before = kept.read_bytes()
            eventually(lambda: kept.read_bytes() != before)
            lost.parent.mkdir()
            eventually(lambda: lost.exists() and lost.stat().st_size > 200)
        finally:
            kerntop.terminate()
        assert kerntop.wait(PATIENCE) == status and ("the recording lacks" in kerntop.stderr.read()) == bool(status)
    assert frames_of("-i", tmp_path / "night/a.kt")


def test_a_password_reaches_only_the_screen(programs, watch, terminal, tmp_path):
    client = programs("bash", "-c", "echo {}; until read -t 0.05; do :; done", "--password=hunter2")
    client.next()

    def commands(frames):
        return " ".join(row.get("command", "") for row in rows(frames, "why"))
    kerntop = watch("-t", "why", "-p", client.pid, "--record", tmp_path / "batch.kt")
    kerntop.until(lambda frame: "--password=***" in commands([frame]))
    assert "hunter2" not in str(kerntop.stop())
    terminal.resize(300, 30)
    terminal.start("-t", "why", "-p", client.pid, "-d", 0.1, "--record", tmp_path / "screen.kt").expect("hunter2")
    terminal.press("q").expect("status 0")
    for name in ("batch.kt", "screen.kt"):
        stored = commands(frames_of("-i", tmp_path / name, "--whole-commands"))
        assert "--password=***" in stored and "hunter2" not in stored


@pytest.mark.guest_only
def test_output_goes_to_no_disk_or_other_device():
    before = shell("head -c 4096 /dev/vdc | cksum")
    assert "it is a disk" in run("-n", 1, "-o", "/dev/vdc", status=1).stderr
    assert "it is a device" in run("-n", 1, "-o", "/dev/urandom", status=1).stderr
    assert shell("head -c 4096 /dev/vdc | cksum") == before
