"""Real servers and clients that are well, and that wait just as those in trouble do."""
import os
import signal
import socket
import subprocess
import time

import pytest

from harness import PATIENCE, descendants, eventually, rows, shell
from talk_support import Talks, finding_of, free_port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def talks(tmp_path):
    with Talks(tmp_path) as started:
        yield started


def run_plainly(talks, *command):
    """For a program whose output is no JSON. Its input stays open."""
    return talks.start("sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh", *command)


def family_of(talks):
    pids = [program.pid for program in talks.started]
    for pid in pids:
        pids += map(int, subprocess.run(["pgrep", "-P", str(pid)], stdout=subprocess.PIPE, text=True).stdout.split())
    return ",".join(map(str, pids))


def frames_for(kerntop, seconds):
    deadline = time.monotonic() + seconds
    kerntop.until(lambda frame: time.monotonic() > deadline)


def assert_calm(kerntop):
    alarms = [each["sentence"] for frame in kerntop.seen for each in frame["findings"] if each["severity"] != "note"]
    assert not [(each["chain_names"], each["chain_waits"]) for each in descendants(rows(kerntop.seen, "stuck"), "thread")]
    assert not alarms


def test_redis_clients_that_wait_for_work_are_calm_until_it_is_stopped(talks):
    port, path = free_port(), talks.folder / "redis.sock"
    redis = run_plainly(talks, "redis-server", "--port", port, "--bind", "127.0.0.1", "--unixsocket", path, "--save", "")
    eventually(lambda: is_listening(port) and path.exists())
    popper = run_plainly(talks, "redis-cli", "-p", port, "blpop", "jobs", 0)
    for command in [["-s", path, "blpop", "jobs", 0], ["-p", port, "subscribe", "news"], ["-p", port],
                    ["-p", port, "-r", -1, "blpop", "rare", 3]]:
        run_plainly(talks, "redis-cli", *command)
    quick = run_plainly(talks, "redis-cli", "-p", port, "-r", -1, "-i", 0.02, "ping")
    kerntop = talks.watch("-d", 0.5)
    frames_for(kerntop, 3.5)
    # Its quick answers end, since nobody asks for one any more.
    quick.kill()
    frames_for(kerntop, 3.5)
    assert_calm(kerntop)

    os.kill(redis.pid, signal.SIGSTOP)
    finding = finding_of(kerntop.until(lambda frame: finding_of(frame, popper)), popper)
    assert finding["sentence"].endswith(f" redis-server {redis.pid} (stopped).")


def test_a_slow_download_and_an_idle_connection_are_calm(talks):
    ports = [free_port(), free_port()]
    source = run_plainly(talks, "socat", f"tcp-listen:{ports[0]},bind=127.0.0.1,reuseaddr",
                         r"system:echo HTTP/1.0 200 OK; echo; exec cat /dev/zero")
    eventually(lambda: f",pid={source.pid}," in shell("ss -ltnp"))
    talks.nginx((ports[1], f"127.0.0.1:{ports[0]}"), settings="proxy_buffering off;")
    eventually(lambda: is_listening(ports[1]))
    run_plainly(talks, "socat", "-", f"tcp:127.0.0.1:{ports[1]}")
    run_plainly(talks, "curl", "--noproxy", "*", "--limit-rate", "100k", f"127.0.0.1:{ports[1]}")
    kerntop = talks.watch("-d", 0.5)
    frames_for(kerntop, 7)
    assert_calm(kerntop)


def test_an_ssh_session_at_its_prompt_is_calm(talks):
    key, port = talks.folder / "key", free_port()
    shell(f"ssh-keygen -q -t ed25519 -N '' -f {key}; mkdir -p /run/sshd")
    options = [f"AuthorizedKeysFile={key}.pub", "StrictModes=no", "UsePAM=no", "PidFile=none", "ListenAddress=127.0.0.1"]
    run_plainly(talks, "/usr/sbin/sshd", "-D", "-f", "/dev/null", "-h", key, "-p", port, *[f"-o{each}" for each in options])
    eventually(lambda: is_listening(port))
    ssh = run_plainly(talks, "ssh", "-tt", "-F", "/dev/null", "-i", key, "-p", port, "-oStrictHostKeyChecking=no",
                      "-oUserKnownHostsFile=/dev/null", "127.0.0.1", "HISTFILE= exec bash --norc -i")

    def type_in(line):
        for letter in f"{line}; touch {talks.folder}/done\n":
            ssh.process.stdin.write(letter)
            ssh.process.stdin.flush()
            time.sleep(0.005)
        eventually((talks.folder / "done").exists, PATIENCE)
        (talks.folder / "done").unlink()

    type_in("true")
    kerntop = talks.watch("-d", 0.5, "-p", family_of(talks), everything=True)
    frames_for(kerntop, 3)
    type_in("seq 100000")
    frames_for(kerntop, 4)
    assert_calm(kerntop)
