"""Troubles between two network namespaces, all staged at once, before kerntop starts."""
import tempfile
from pathlib import Path

import pytest

from harness import LINUX_5_10, eventually, shell
from talk_support import WAYS, Talks, confirmation, finding_of, wait_of

pytestmark = pytest.mark.guest_only

FAR = ["nsenter", "--net=/run/netns/far"]
HOSTS = {"v4": "10.7.0.2", "v6": "fd07::2"}
# Ports below 7100 are black holes, and those from 7100 become so. 10.7.1.1:80NN stands for 10.7.0.2:90NN.
NETWORK = """
ip netns add far
ip link add near type veth peer name far netns far
ip -b - <<END
addr add 10.7.0.1/24 dev near
addr add fd07::1/64 dev near nodad
link set near up
route add 10.7.1.0/24 via 10.7.0.2
END
ip -n far -b - <<END
addr add 10.7.0.2/24 dev far
addr add fd07::2/64 dev far nodad
link set far up
link set lo up
END
nsenter --net=/run/netns/far nft -f - <<END
table inet faults {
  chain in { type filter hook input priority 0; tcp dport 7000-7099 drop; udp dport 53 drop; }
}
table ip nat {
  chain in { type nat hook prerouting priority -100
    ip daddr 10.7.1.1 meta l4proto tcp dnat to 10.7.0.2 : tcp dport map { 8001 : 9001, 8002 : 9002, 8003 : 9003, 8004 : 9004 }
  }
}
END
"""
ENDPOINTS = [(trouble, family, way) for trouble in ["connect", "resend", "dns"] for family, way in
             [*[("v4", way) for way in WAYS], ("v6", "block"), ("v6", "epoll")]]
BEHIND_NAT = {"absent": 1, "full": 2, "locking": 3, "deaf": 4}


def endpoint_text(family, port):
    return f"[{HOSTS[family]}]:{port}" if family == "v6" else f"{HOSTS[family]}:{port}"


class Scene:
    def __init__(self, talks):
        shell(NETWORK)
        self.stage_endpoints(talks)
        self.stage_lookups(talks)
        self.backup = talks.hold(talks.folder / "db.lock")
        self.local = {}
        for manner, number in BEHIND_NAT.items():
            server = talks.serve(f"tcp:10.7.0.2:900{number}", manner, talks.folder / "db.lock", prefix=FAR)
            self.local[manner] = self.queue_at(talks, f"tcp:10.7.1.1:800{number}", manner), server
        for manner in [] if LINUX_5_10 else ["absent", "full"]:
            port = 6000 + len(self.local)
            server = talks.serve(f"mptcp::::{port}", manner, prefix=FAR)
            self.local["mptcp " + manner] = self.queue_at(talks, f"tcp:fd07::2:{port}", manner), server
        self.kerntop = talks.watch(everything=True)
        waiters = [client for client, _ in [*self.endpoints.values(), *self.local.values(), *self.lookups.values()]]
        self.frame = self.kerntop.until(
            lambda frame: len(self.kerntop.seen) > 15 or all(wait_of(frame, each) for each in waiters))
        self.kerntop.stop()

    def stage_endpoints(self, talks):
        self.endpoints = {}
        for number, (trouble, family, way) in enumerate(ENDPOINTS):
            port = {"connect": 7000 + number, "resend": 7100 + number, "dns": 53}[trouble]
            address = f"{'udp' if trouble == 'dns' else 'tcp'}:{HOSTS[family]}:{port}"
            if trouble == "resend":
                talks.serve(address, "answering", prefix=FAR)
            client = talks.call(address, "late" if trouble == "resend" else "asking", way)
            self.endpoints[trouble, family, way] = client, endpoint_text(family, port)
        shell(" ".join(FAR) + " nft add rule inet faults in tcp dport 7100-7199 drop")
        for (trouble, _, _), (client, _) in self.endpoints.items():
            if trouble == "resend":
                client.go()

    def stage_lookups(self, talks):
        self.listening = talks.musl_lookup(f"nameserver {HOSTS['v4']}\noptions timeout:1\n", "listen")
        self.lookups = {family: (talks.musl_lookup(f"nameserver {host}\nnameserver 10.7.0.3\noptions timeout:50\n"),
                                 endpoint_text(family, 53)) for family, host in HOSTS.items()}

    @staticmethod
    def queue_at(talks, address, manner):
        for _ in range(2 if manner == "full" else 0):
            talks.call(address, "late")
        return talks.call(address, "flooding" if manner == "deaf" else "asking")


@pytest.fixture(scope="module")
def scene():
    try:
        with tempfile.TemporaryDirectory() as folder, Talks(Path(folder)) as talks:
            scene = Scene(talks)
            yield scene
    finally:
        shell("ip link del near; ip netns del far")


@pytest.mark.parametrize("case", ENDPOINTS, ids=" ".join)
def test_a_silent_endpoint_is_the_owner(scene, case):
    client, endpoint = scene.endpoints[case]
    owner, lock, kind, _ = wait_of(scene.frame, client)
    assert (owner["name"], owner["certain"]) == (f"[network {endpoint}]", True)
    assert lock["name"] == f"{'udp' if case[0] == 'dns' else 'tcp'}:{endpoint}"
    assert kind["name"] == {"resend": "socket"}.get(case[0], case[0])
    finding = finding_of(scene.frame, client)
    assert finding["kind"] == "network" and endpoint in finding["sentence"]
    assert case[2] != "block" or endpoint in confirmation(finding)


@pytest.mark.parametrize("family", HOSTS)
def test_a_silent_name_server_is_found_through_musls_resolver(scene, family):
    client, endpoint = scene.lookups[family]
    owner, lock, kind, _ = wait_of(scene.frame, client)
    assert (owner["name"], lock["name"], kind["name"]) == (f"[network {endpoint}]", f"udp:{endpoint}", "dns")
    assert endpoint in finding_of(scene.frame, client)["sentence"]
    assert not any(wait_of(frame, scene.listening) for frame in scene.kerntop.seen)


@pytest.mark.parametrize("case", [*BEHIND_NAT, *[pytest.param(f"mptcp {each}", marks=pytest.mark.not_on_5_10)
                                                 for each in ["absent", "full"]]])
def test_a_server_is_found_in_another_namespace_and_behind_nat(scene, case):
    client, server = scene.local[case]
    owner, _, _, thread = wait_of(scene.frame, client)
    assert thread["chain"] == [client.pid, server.pid, *[scene.backup.pid] * (case == "locking")]
    # Where NAT sends a SYN that is dropped shows only in where it sent others.
    assert owner["certain"] or case.endswith("full")


@pytest.mark.sweep
@pytest.mark.parametrize("manner", ["slow", "spinning"])
def test_a_server_at_a_full_cpu_is_the_culprit_with_its_function(tmp_path, manner):
    with Talks(tmp_path) as talks:
        server = talks.serve(talks.address("tcp"), manner)
        clients = [talks.call(server.address, "asking", "epoll") for _ in range(4 if manner == "slow" else 1)]
        kerntop = talks.watch()
        # A note on the hottest function can come a frame before the server has been watched for long enough.
        frame = kerntop.until(lambda frame: "in hash_password" in frame["headline"])
    assert frame["headline"].endswith(f" server {server.pid} (at a full CPU, in hash_password).")
    finding = frame["findings"][0]
    assert finding["culprit"]["pid"] == server.pid and finding["victims"][0]["pid"] in [each.pid for each in clients]


# It keeps its end in a message that nobody receives, so no process has it, as if it were on another machine.
REMOTE_AND_DEAF = """
import signal, socket
listener, (sender, receiver) = socket.create_server(("127.0.0.9", 7200)), socket.socketpair()
print("{}", flush=True)
with listener.accept()[0] as accepted:
    socket.send_fds(sender, [b"x"], [accepted.fileno()])
listener.close()
signal.pause()
"""


@pytest.mark.sweep
@pytest.mark.parametrize("way", ["block", "epoll"])
def test_a_window_that_a_remote_peer_keeps_closed_is_its_doing(tmp_path, way):
    with Talks(tmp_path) as talks:
        talks.start("python3", "-c", REMOTE_AND_DEAF).next()
        client = talks.call("tcp:127.0.0.9:7200", "flooding", way)
        frame = talks.watch().until(lambda frame: wait_of(frame, client))
        finding = finding_of(frame, client)
        assert wait_of(frame, client)[0]["name"] == "[network 127.0.0.9:7200]"
        assert "closed window" in finding["sentence"] and "127.0.0.9:7200" in confirmation(finding)


@pytest.mark.sweep
def test_a_lookup_through_musl_that_gives_up_within_an_interval_is_found(tmp_path):
    with Talks(tmp_path) as talks:
        client = talks.musl_lookup("nameserver 127.0.0.53\n")
        frame = talks.watch("-d", 7).until(lambda frame: wait_of(frame, client))
        assert "for the name server 127.0.0.53:53, which does not answer" in frame["headline"]
        shown = confirmation(frame["findings"][0])
        assert f"pid={client.pid}" in shown and "nameserver 127.0.0.53" in shown


@pytest.fixture
def hung_mounts(undo):
    """Two NFS mounts from this machine, of which the first has just lost its server."""
    undo("""
        mkdir -p /scratch/export /scratch/hung /scratch/well /var/lib/nfs/v4recovery
        touch /var/lib/nfs/etab && head -c 1M /dev/zero >/scratch/export/data
        mount -t nfsd nfsd /proc/fs/nfsd
        exportfs -i -o rw,no_root_squash,fsid=0,no_subtree_check 127.0.0.0/8:/scratch/export
        rpc.mountd -N 2 -N 3 -F >/dev/null 2>&1 & echo $! >/scratch/mountd.pid
        echo 10 >/proc/fs/nfsd/nfsv4gracetime; echo -2 >/proc/fs/nfsd/versions || true; echo -3 >/proc/fs/nfsd/versions
        echo 'tcp 2049' >/proc/fs/nfsd/portlist || true; echo 2 >/proc/fs/nfsd/threads
        mount -t nfs4 -o vers=4.0,nosharecache 127.0.0.7:/ /scratch/hung
        mount -t nfs4 -o vers=4.0,nosharecache 127.0.0.8:/ /scratch/well
        """, """
        nft delete table inet lost; umount -l /scratch/hung /scratch/well; kill $(cat /scratch/mountd.pid)
        """)
    with open("/scratch/hung/data", "rb") as data:
        shell("nft 'table inet lost { chain in { type filter hook input priority 0; ip daddr 127.0.0.7 drop; }; }'")
        yield data
        shell("nft flush table inet lost")


@pytest.mark.sweep
def test_a_hung_nfs_mount_is_named_with_its_server(tmp_path, hung_mounts):
    with Talks(tmp_path) as talks:
        waiters = [talks.start("stat", "/scratch/hung/new"), talks.start("df", "/scratch/well", "/scratch/hung")]
        # If mkdir came first, stat would wait for the folder's lock.
        eventually(lambda: "rpc_execute" in Path(f"/proc/{waiters[0].pid}/stack").read_text())
        waiters.append(talks.start("mkdir", "/scratch/hung/folder"))
        eventually(lambda: all("\tD (" in Path(f"/proc/{each.pid}/status").read_text() for each in waiters))
        kerntop = talks.watch()
        frame = kerntop.until(lambda frame: all(wait_of(frame, each) for each in waiters))
        server = "127.0.0.7:2049"
        for waiter in waiters[:2]:
            owner, lock, kind, _ = wait_of(frame, waiter)
            assert (owner["name"], lock["name"], kind["name"]) == (f"[network {server}]", "/scratch/hung", "nfs")
        assert f"on the NFS mount /scratch/hung for its server {server}" in frame["headline"]
        assert "/scratch/hung" in confirmation(frame["findings"][0])
