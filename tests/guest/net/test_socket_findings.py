"""Troubles that only the sockets show, since no thread sleeps on them. Each begins before kerntop does."""
import signal
import time
from datetime import datetime

import pytest

from harness import LINUX_5_10, eventually, run, shell
from net_support import Talkers, about, confirmation, socket_alarms, victims


def test_listeners_and_closed_windows_are_found_and_healthy_neighbours_are_not(programs, watch, tmp_path):
    talk = Talkers(programs)
    full, refused = talk.pair("absent", "hold", count=6, backlog=2)
    idle, _ = talk.pair("absent", "hold", host="::1")
    unix = talk.start("serve", f"unix:{tmp_path}/it's.sock", 4, "absent")
    talk.start("call", f"unix:{tmp_path}/it's.sock", 2, "hold")
    deaf, writer = talk.pair("hold", "flood", host="::1")
    eventually(lambda: shell(f"ss -Htln 'sport = :{deaf.port}'").split()[1] == "0")
    deaf.process.send_signal(signal.SIGSTOP)
    # A pool, long polls, a subscriber, a client that only writes, and a slow download and upload.
    for habits in [("echo", "hold"), ("drain", "ask"), ("trickle", "drain"), ("drain", "trickle"), ("flood", "sip"),
                   ("sip", "flood")]:
        talk.pair(*habits)
    names = [f"127.0.0.1:{full.port}", f"[::1]:{idle.port}", f"unix:{tmp_path}/it's.sock", f"[::1]:{deaf.port}"]

    kerntop = watch("-t", "stuck", "-p", talk.pids())
    frame = kerntop.until(lambda frame: all(about(frame, name) for name in names)
                          and refused.pid in victims(about(frame, names[0])[0]))
    assert len(socket_alarms(frame)) == len(names)
    queue, undrained, unix_queue, window = (about(frame, name)[0] for name in names)
    assert [each["culprit"]["pid"] for each in (queue, undrained, unix_queue, window)] == [full.pid, idle.pid, unix.pid, deaf.pid]
    assert queue["severity"] == "critical" and "3 are waiting, and its accept queue is full (backlog 2)" in queue["sentence"]
    assert confirmation(queue).splitlines()[1].split()[:3] == ["LISTEN", "3", "2"]
    assert "1 is waiting in its accept queue" in undrained["sentence"]
    assert confirmation(unix_queue).splitlines()[1].split()[1:4] == ["LISTEN", "2", "4"]
    assert victims(window) == {writer.pid} and "stopped" in window["sentence"] and "persist" in confirmation(window)
    # In all that time, and once the reader is gone, nothing else was an alarm.
    deaf.kill()
    kerntop.until(lambda frame: not about(frame, names[3]))
    assert all(len(socket_alarms(frame)) == sum(len(about(frame, name)) for name in names) for frame in kerntop.seen)


def test_a_client_alone_is_told_whose_queue_is_full_and_so_is_a_recording(programs, watch, tmp_path):
    server, client = Talkers(programs).pair("absent", "retry", count=3, backlog=0)
    kerntop = watch("-t", "stuck", "-p", client.pid, "--record", tmp_path / "run.kt")
    finding = socket_alarms(kerntop.until(socket_alarms))[0]
    assert finding["culprit"]["pid"] == server.pid and victims(finding) == {client.pid}
    kerntop.stop()
    assert finding["sentence"] in run("-i", tmp_path / "run.kt", "--format", "json").stdout


@pytest.fixture
def link(undo):
    """Joins a new namespace to this one, which is 10.N.0.1 and fd00:N::1 to it. It is .2 and ::2."""
    def make(number):
        name = f"far{number}"
        undo(f"""ip netns add {name}
             ip link add near{number} type veth peer name eth0 netns {name}
             ip address add 10.{number}.0.1/24 dev near{number}
             ip address add fd00:{number}::1/64 dev near{number} nodad
             ip link set near{number} up gso_max_segs 1
             ip -n {name} -batch - <<<'address add 10.{number}.0.2/24 dev eth0
                 address add fd00:{number}::2/64 dev eth0 nodad
                 link set eth0 up gso_max_segs 1'""", f"ip link delete near{number}; ip netns delete {name}")
        return name
    return make


@pytest.mark.guest_only
def test_black_holes_and_loss_are_found_in_every_namespace(programs, watch, link, undo):
    talk = Talkers(programs)
    hole, lossy, narrow = link(1), link(2), link(3)
    talk.start("serve", "tcp:10.1.0.2:5432", 16, "drain", netns=hole)
    cut_off = talk.start("call", "tcp:10.1.0.2:5432", 1, "trickle")
    # This server's client vanishes, which is no trouble of the server's.
    talk.start("serve", "tcp:10.1.0.1:8080", 16, "trickle")
    vanishing = talk.start("call", "tcp:10.1.0.1:8080", 1, "drain", netns=hole)
    sender = talk.start("serve", "tcp:10.2.0.2:80", 16, "trickle", netns=lossy)
    downloader = talk.start("call", "tcp:10.2.0.2:80", 1, "drain")
    # A link that is merely full loses packets too.
    undo("tc qdisc add dev near3 root tbf rate 400kbit burst 3000 latency 200ms", "true")
    talk.start("serve", "tcp:10.3.0.1:81", 16, "flood")
    talk.start("call", "tcp:10.3.0.1:81", 1, "drain", netns=narrow)
    multipath = None if LINUX_5_10 else talk.pair("absent", "hold", count=3, backlog=1, kind="mptcp")[0]
    undo(f"""tc qdisc add dev near1 root netem loss 100%; tc -n {hole} qdisc add dev eth0 root netem loss 100%
         tc -n {lossy} qdisc add dev eth0 root netem loss 25%""", "true")
    vanishing.kill()
    connecting = talk.start("call", "tcp:fd00:1::1:443", 2, "hold", netns=hole)
    impatient = talk.start("call", "tcp:10.1.0.2:6379", 2, "retry")
    names = ["10.1.0.2:5432", "[fd00:1::1]:443", "10.1.0.2:6379", "10.2.0.2:80"]
    names += [f"127.0.0.1:{multipath.port}"] if multipath else []

    kerntop = watch("-t", "stuck", delay=1)
    found = {}

    def has_found_all(frame):
        assert len(socket_alarms(frame)) == sum(len(about(frame, name)) for name in names), socket_alarms(frame)
        assert all(len(about(frame, name)) <= 1 for name in names), socket_alarms(frame)
        found.update({name: finding for name in names for finding in about(frame, name)
                      if name != names[3] or "of the segments are sent again" in finding["sentence"]})
        return len(found) == len(names)
    kerntop.until(has_found_all)
    assert [victims(found[name]) for name in names[:4]] == [
        {cut_off.pid}, {connecting.pid}, {impatient.pid}, {downloader.pid, sender.pid}]
    assert [found[name]["culprit"]["name"] for name in names[:4]] == names[:4]
    assert "backoff" in confirmation(found[names[0]]) and "SYN-SENT" in confirmation(found[names[1]])
    assert "retrans" in confirmation(found[names[3]])
    assert not multipath or found[names[4]]["culprit"]["pid"] == multipath.pid


# HOST: sends much on one connection, and puts its end where no process has it, as if it were on another machine.
REMOTE_SENDER = """
import signal, socket, sys
SO_SNDBUFFORCE = 32
listener, (sender, receiver) = socket.create_server((sys.argv[1], 80)), socket.socketpair()
print("{}", flush=True)
with listener.accept()[0] as accepted:
    accepted.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 64 << 20)
    accepted.sendall(bytes(16 << 20))  # three of these must fit in tcp_mem
    socket.send_fds(sender, [b"x"], [accepted.fileno()])
print("{}", flush=True)
signal.pause()
"""


@pytest.mark.guest_only
@pytest.mark.sweep
def test_loss_in_a_download_from_another_machine_is_found_and_a_full_link_is_not(programs, watch, link, undo):
    talk, far = Talkers(programs), link(1)
    undo(f"sysctl -q net.ipv4.ip_forward=1; ip -n {far} route add default via 10.1.0.1", "sysctl -q net.ipv4.ip_forward=0")
    # Near and lossy, far and lossy, and merely full.
    paths = ["loss 15% rate 2mbit", "delay 80ms loss 6%", "delay 20ms rate 400kbit limit 10"]
    clients = {}
    for number, path in enumerate(paths, 2):
        netns, host = link(number), f"10.1.0.{10 + number}"
        shell(f"""ip -n {far} address add {host}/24 dev eth0; ip -n {netns} route add default via 10.{number}.0.1
              tc qdisc add dev near{number} root netem {path}""")
        server = programs("ip", "netns", "exec", far, "python3", "-IS", "-c", REMOTE_SENDER, host)
        server.next()
        clients[f"{host}:80"] = talk.start("call", f"tcp:{host}:80", 1, "drain", netns=netns)
        server.next()
    *lossy, full = clients

    kerntop = watch("-t", "stuck", delay=1)
    found = {}

    def has_found_all(frame):
        assert not about(frame, full)
        found.update({name: finding for name in lossy for finding in about(frame, name) if "at least" in finding["sentence"]})
        return len(found) == len(lossy) and len(kerntop.seen) >= 15
    kerntop.until(has_found_all)
    for name, finding in found.items():
        assert victims(finding) == {clients[name].pid} and finding["culprit"]["name"] == name
        assert "of the segments are lost on their way here" in finding["sentence"] and "rcv_ooopack" in confirmation(finding)


def test_a_trouble_that_begins_later_is_dated_and_ends_with_its_cause(programs, watch):
    pairs = Talkers(programs).start("pairs", 200)
    kerntop = watch("-t", "stuck", "-p", pairs.pid)
    assert not socket_alarms(kerntop.next())
    began = time.time()
    pairs.go().next()
    finding = socket_alarms(kerntop.until(socket_alarms))[0]
    assert f"127.0.0.1:{pairs.port}" in finding["sentence"] and 0 < finding["lost_ns"] <= kerntop.seen[-1]["interval_ns"]
    assert began - 1 < datetime.fromisoformat(finding["since"]).timestamp() < time.time() - 1
    pairs.kill()
    kerntop.until(lambda frame: not socket_alarms(frame))
