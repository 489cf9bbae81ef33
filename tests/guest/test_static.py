"""The static build, in a root that holds nothing else."""
import json
import shutil
import subprocess

import pytest

from harness import BUILD, FIXTURES, PATIENCE, descendants, rows, words

pytestmark = [pytest.mark.guest_only, pytest.mark.release]


def test_it_runs_in_an_empty_root(undo, terminal, programs, tmp_path):
    root = tmp_path / "root"
    undo(f"for each in proc sys dev; do mkdir -p {root}/$each; mount --rbind --make-rslave /$each {root}/$each; done",
         f"umount -l {root}/*/")
    shutil.copy(f"{BUILD}-static/kerntop", root)

    def inside(*arguments):
        return subprocess.run(words(["chroot", root, "/kerntop", *arguments]), capture_output=True, text=True, timeout=PATIENCE)
    assert [line.split(None, 1)[1] for line in inside("--check").stdout.splitlines()[1:]] == ["ok"] * 13

    hang = programs(BUILD / "tests/guest/waits/hang", "mutex", tmp_path / "unused")
    hang.next()
    frames = inside("--format", "json", "-t", "stuck", "-n", 4, "-p", hang.go().pid).stdout.splitlines()
    waiter, = descendants(rows([json.loads(frames[-1])], "stuck"), "thread")
    assert any("take_table_lock" in name for name in waiter["user_frames"])

    terminal.type(f'chroot {root} /kerntop; echo "status $?"\n')
    terminal.expect("[1 Why]", "pthread mutex table_lock", "? Help")
    terminal.press("Tab").expect("[2 Stuck]")
    terminal.press("q").expect("status 0")

    shutil.copy(FIXTURES / "dd.dat", root)
    assert "this static build of kerntop cannot read trace.dat" in inside("-i", "/dd.dat").stderr
