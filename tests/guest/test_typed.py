"""Names as people type them, in a live run's filters and after --explain."""
import shutil

import pytest

from harness import NOBODY, frames_of, inside, rows, run, shell

ID = "5e" * 32


@pytest.fixture
def named(programs, tmp_path):
    """Starts a process of that name, which wakes now and then."""
    def start(name, prefix=()):
        if not (tmp_path / name).exists():
            shutil.copy(shutil.which("bash"), tmp_path / name)
        program = programs(*prefix, tmp_path / name, "-c", "echo {}; until read -t 0.1; do :; done")
        program.next()
        return program.pid
    return start


def seen(*options):
    frame, = frames_of("-t", "sched", "-n", 1, "-d", 0.3, *options)
    return {row["pid"] for row in rows([frame], "sched")}, frame.get("headline")


def test_long_and_repeated_names_match_and_a_filter_that_matches_nothing_says_so(named):
    worker, other, third = named("payment-gateway-worker"), named("kt1other"), named("kt1third")
    ours = ["-p", f"{worker},{other},{third}"]
    assert seen(*ours, "--comm", "payment-gateway-worker")[0] == {worker}
    assert seen(*ours, "--comm", "payment-gateway-worker", "--comm", "kt1other")[0] == {worker, other}
    assert seen(*ours, "--comm", "absent") == (set(), "Nothing matches the filter.")
    assert "there is no user 'no-such-user'" in run(*ours, "-u", "no-such-user", status=1).stderr


def test_a_process_is_explained_by_its_name_if_no_stranger_shares_it(named):
    first = named("kt2explained")
    assert run("--explain", "kt2explained", "-p", first, "-d", 0.2, "-t", "why").stdout.startswith(f"kt2explained {first}")
    second = named("kt2explained")
    told = run("--explain", "kt2explained", "-p", first, status=2).stderr
    assert f"kt2explained {first}" in told and f"kt2explained {second}" in told


@pytest.mark.guest_only
@pytest.mark.sweep
def test_containers_units_cgroups_and_directory_users(named, cgroups, undo, tmp_path):
    shop, proxy = named("shop", inside(cgroups(f"docker-{ID}.scope"))), named("proxy", inside(cgroups("nginx.service")))
    assert seen("--container", ID, "--container", "nginx")[0] == {shop, proxy}
    assert seen("--cgroup", "nginx", "--cgroup", f"/docker-{ID}.scope")[0] == {shop, proxy}
    assert run("--explain", "nginx", "-t", "why", "-d", 0.2).stdout.startswith(f"proxy {proxy}")

    shell(f"chmod a+x {tmp_path} {tmp_path.parent} {tmp_path.parent.parent}")
    alices = named("alices", NOBODY)
    (tmp_path / "getent").write_text("#!/bin/sh\n[ $3 = alice ] && exec echo alice:x:65534:1::/:\nexec sleep 1000\n")
    undo(f"chmod +x {tmp_path}/getent; mount --bind {tmp_path}/getent /usr/bin/getent", "umount -l /usr/bin/getent")
    assert seen("-u", "alice")[0] == {alices}
    assert "does not say in time who 'bob' is" in run("-u", "bob", status=1).stderr
