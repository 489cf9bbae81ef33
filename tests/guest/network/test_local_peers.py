"""Waits on sockets whose other end is on this machine. All begin before kerntop does."""
import os
import signal
import tempfile
from pathlib import Path

import pytest

from harness import IN_GUEST, LINUX_5_10, descendants, eventually, rows
from talk_support import TALKER, WAYS, Talks, confirmation, finding_of, free_port, wait_of

# By the server's manner: the client's, the wait's type, and how its words begin.
TROUBLES = {"full": ("asking", "connect", "on the full accept queue of "),
            "absent": ("asking", "socket", "on the accept queue of "),
            "deaf": ("flooding", "socket", "on the closed window of "),
            "locking": ("asking", "answer", "for an answer from"),
            "stopped": ("asking", "answer", "for an answer from")}
CASES = [(trouble, "tcp", way) for trouble in TROUBLES for way in WAYS]
CASES += [(trouble, "unix", "block") for trouble in ["full", "absent", "locking", "stopped"]]
# A server and a client that are well.
CALM = [(server, client, scheme, way) for server, client in [("mute", "asking"), ("answering", "pooled"), ("mute", "listening")]
        for scheme in ["tcp", "unix"] for way in ["block", "epoll"]]
CALM += [(server, client, scheme, "block") for server, client in [("greeting", "shipping"), ("pouring", "sipping")]
         for scheme in ["tcp", "unix"]]


def is_asleep_in(program, function):
    return function in Path(f"/proc/{program.pid}/wchan").read_text()


def stage_trouble(talks, trouble, scheme, way, path):
    server = talks.serve(talks.address(scheme), "mute" if trouble == "stopped" else trouble, path)
    for _ in range(2 if trouble == "full" else 0):
        talks.call(server.address, "late")
    client = talks.call(server.address, "late" if trouble == "stopped" else TROUBLES[trouble][0], way)
    if trouble == "stopped":
        read = Path(f"/proc/{server.pid}/io")
        before = read.read_text().split()[1]
        client.go()
        eventually(lambda: read.read_text().split()[1] != before)
        os.kill(server.pid, signal.SIGSTOP)
    return client, server


class Scene:
    def __init__(self, talks):
        self.path = talks.folder / "db.lock"
        self.backup = talks.hold(self.path)
        self.troubles = {case: stage_trouble(talks, *case, self.path) for case in CASES}
        self.calm = {}
        for server, client, scheme, way in CALM:
            serving = talks.serve(talks.address(scheme), server)
            self.calm[server, client, scheme, way] = [serving, talks.call(serving.address, client, way)]
        self.stage_proxies(talks)
        # One that holds a lock over a request that is never answered.
        self.silent = talks.serve(talks.address("tcp"), "mute")
        self.leader = talks.call(self.silent.address, "asking", "block", talks.folder / "turn")
        self.follower = talks.talker("hold", talks.folder / "turn", "follower")
        self.kerntop = talks.watch("-d", 0.5)
        self.frame = self.kerntop.until(lambda frame: len(self.kerntop.seen) > 40 or self.is_complete(frame))
        self.kerntop.stop()

    def stage_proxies(self, talks):
        self.apps = {scheme: talks.serve(talks.address(scheme), "locking", self.path, name="app") for scheme in ["tcp", "unix"]}
        events = talks.serve(talks.address("tcp"), "mute", name="events")
        ports = [free_port() for _ in range(3)]
        self.nginx = {"tcp": talks.nginx((ports[0], self.apps["tcp"].address[4:]), (ports[1], events.address[4:])),
                      "unix": talks.nginx((ports[2], self.apps["unix"].address + ":"))}
        self.curl = {"tcp": talks.curl(f"127.0.0.1:{ports[0]}"), "unix": talks.curl(f"127.0.0.1:{ports[2]}")}
        eventually(lambda: all(is_asleep_in(app, "lock") for app in self.apps.values()))
        self.calm["a long poll through the same proxy"] = [talks.curl(f"127.0.0.1:{ports[1]}")]

    def is_complete(self, frame):
        waiters = [client for client, _ in self.troubles.values()] + [*self.curl.values(), self.leader]
        return len(self.kerntop.seen) > 8 and all(wait_of(frame, each) for each in waiters)


@pytest.fixture(scope="module")
def scene():
    with tempfile.TemporaryDirectory() as folder, Talks(Path(folder)) as talks:
        yield Scene(talks)


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_a_client_waits_for_its_server(scene, case):
    client, server = scene.troubles[case]
    owner, lock, kind, thread = wait_of(scene.frame, client)
    _, expected_type, words = TROUBLES[case[0]]
    assert (kind["name"], lock["name"]) == (expected_type, server.address) and thread["chain_waits"][0].startswith(words)
    assert thread["chain"] == [client.pid, server.pid, *[scene.backup.pid] * (case[0] == "locking")]
    assert owner["certain"] or (LINUX_5_10 and case == ("absent", "unix", "block"))


@pytest.mark.parametrize("case", [case for case in CASES if case[2] == "block" and case[0] != "locking"], ids=" ".join)
def test_the_command_that_confirms_it_shows_the_socket(scene, case):
    client, server = scene.troubles[case]
    finding = finding_of(scene.frame, client)
    assert finding["culprit"]["pid"] == server.pid and finding["severity"] == "critical"
    assert server.address.split(":", 1)[1] in confirmation(finding)


@pytest.mark.parametrize("case", [*CALM, "a long poll through the same proxy"], ids=str)
def test_what_is_well_is_never_listed(scene, case):
    assert not [wait for frame in scene.kerntop.seen for each in scene.calm[case] if (wait := wait_of(frame, each))]


@pytest.mark.parametrize("scheme", ["tcp", "unix"])
def test_a_chain_goes_on_through_a_proxy(scene, scheme):
    owner, _, _, thread = wait_of(scene.frame, scene.curl[scheme])
    assert thread["chain"] == [scene.curl[scheme].pid, scene.nginx[scheme].pid, scene.apps[scheme].pid, scene.backup.pid]
    assert thread["chain_waits"] == ["for an answer from", "for an answer from", f"for a lock on {scene.path}"]
    # Nothing in a unix socket says who spoke last.
    assert owner["certain"] == (scheme == "tcp")


def test_a_request_is_a_stall_when_others_wait_for_the_one_who_asked(scene):
    assert wait_of(scene.frame, scene.follower)[3]["chain"] == [scene.follower.pid, scene.leader.pid, scene.silent.pid]


def test_a_server_that_answered_quickly_and_has_stopped_is_named(tmp_path):
    with Talks(tmp_path) as talks:
        server = talks.serve(talks.address("tcp"), "answering")
        client = talks.call(server.address, "chatting")
        kerntop = talks.watch("-d", 0.5)
        kerntop.until(lambda frame: len(kerntop.seen) > 5)
        assert not rows(kerntop.seen, "stuck")
        os.kill(server.pid, signal.SIGUSR1)
        finding = finding_of(kerntop.until(lambda frame: finding_of(frame, client)), client)
    assert finding["sentence"].endswith(f"for an answer from server {server.pid} (it answered quickly until then).")


def test_no_owner_is_both_certain_and_wrong_while_ports_are_used_again(tmp_path):
    with Talks(tmp_path) as talks:
        churn = talks.start(TALKER, "churn", free_port(), 12)
        while len({line["pid"] for line in churn.seen}) < 12:
            churn.next()
        kerntop = talks.watch("-d", 0.1, "-p", ",".join({str(line["pid"]) for line in churn.seen}), everything=True)

        def claims():
            return {(thread["pid"], owner["pid"]) for owner in rows(kerntop.seen, "stuck", certain=True)
                    for thread in descendants([owner], "thread") if thread["chain_waits"][0].startswith("on ")}
        kerntop.until(lambda frame: len(claims()) >= 60)
        churn.go().finish()
    assert claims() <= {(line["pid"], line["owner"]) for line in churn.seen}


def test_a_chain_of_300_has_its_root(tmp_path):
    with Talks(tmp_path) as talks:
        root = talks.talker("line", tmp_path, 300)
        kerntop = talks.watch("-d", 0.5, "-p", root.seen[0]["last"], everything=True)
        frame = kerntop.until(lambda frame: rows([frame], "stuck", pid=root.pid)
                              or (IN_GUEST and "rationed" in str(frame["blind"])))
    owner, = rows([frame], "stuck")
    if owner["pid"] != root.pid:
        # Under emulation the searches use up their ration, and how far they have come is no certain root.
        assert not owner["certain"]
        return
    thread, = descendants([owner], "thread")
    assert owner["certain"] and len(thread["chain"]) + thread["chain_left_out"] == 300
