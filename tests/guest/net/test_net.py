"""The net tab, and the connections on the page of --explain, against workloads that count for themselves."""
import csv
import io
import socket

import pytest

from harness import descendants, frames_of, lost, rows, run, total
from net_support import Talkers


def endpoints(frames, program, name):
    return [row for row in descendants(rows(frames, "net", pid=program.pid), "endpoint") if row["endpoint"] == name]


def test_bytes_agree_with_the_workload_for_short_and_long_connections(programs, watch):
    talk = Talkers(programs)
    cases = []
    # With a backlog of 0, an accepted socket is told from a connected one in another way.
    for host, shown, backlog, connections, requests in [("127.0.0.1", "127.0.0.1", 64, 300, 2), ("::1", "[::1]", 0, 1, 3000)]:
        server = talk.start("answer", f"tcp:{host}:0", backlog)
        client = talk.start("exchange", f"tcp:{host}:{server.port}", connections, requests)
        cases.append((server, client, f"{shown}:{server.port}", connections))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nobody = "127.0.0.1:%d" % unused.getsockname()[1]
        refused = talk.start("exchange", f"tcp:{nobody}", 7, 1)
        kerntop = watch("-t", "net", "--cost-ceiling", 0, "-p", talk.pids(), delay=0.1)
        counts = [client.go().next() for _, client, _, _ in cases]
        assert refused.go().next()["failed"] == 7
    kerntop.catch_up()
    kerntop.next()
    kerntop.until(lambda frame: total(rows([frame], "net"), "connections") == 0)
    frames = kerntop.stop()
    assert lost(frames, "net") == 0
    for (server, client, name, connections), count in zip(cases, counts):
        made, accepted = endpoints(frames, client, name), endpoints(frames, server, f":{server.port}")
        measures = ["sent_bytes", "received_bytes", "bytes", "opened", "failed"]
        both = count["sent"] + count["received"]
        assert [total(made, each) for each in measures] == [count["sent"], count["received"], both, connections, 0]
        assert [total(accepted, each) for each in measures] == [count["received"], count["sent"], both, connections, 0]
        assert {row.get("peer_pid") for row in made} == {server.pid} and made[0]["name"] == f"{name} (talk {server.pid})"
    assert [total(endpoints(frames, refused, nobody), each) for each in ("failed", "opened", "bytes")] == [7, 0, 0]


@pytest.mark.native_only
def test_what_was_there_before_is_shown_in_every_format_and_in_a_recording(programs, tmp_path):
    talk = Talkers(programs)
    poll_server, poller = talk.pair("drain", "ask", count=3)
    answering, answered = talk.pair("echo", "ask", count=2)
    absent, _ = talk.pair("absent", "hold", count=4)
    recording = tmp_path / "net.kt"
    frames = frames_of("-t", "net", "-n", 1, "-d", 0.3, "-p", talk.pids(), "--record", recording)
    (polls,) = endpoints(frames, poller, f"127.0.0.1:{poll_server.port}")
    assert (polls["connections"], polls["opened"], polls["bytes"]) == (3, 0, 0) and polls["unanswered_ns"] > 0 < polls["rtt_ns"]
    assert endpoints(frames, answered, f"127.0.0.1:{answering.port}")[0]["unanswered_ns"] == 0
    assert endpoints(frames, absent, f":{absent.port}")[0]["backlog"] == 4
    assert frames_of("-i", recording)[0]["tabs"]["net"] == frames[0]["tabs"]["net"]

    only = ["-i", recording, "-t", "net", "-p", poller.pid]
    for shape in ("text", "html", "prometheus"):
        assert f"127.0.0.1:{poll_server.port} (talk {poll_server.pid})" in run(
            *only, "--format", shape, "--group-by", "process,endpoint", "--sort", "connections").stdout
    (row,) = csv.DictReader(io.StringIO(run(*only, "--format", "csv", "--group-by", "direction").stdout))
    assert (row["direction"], row["connections"]) == ("out", "3")
    assert not rows(frames_of("-i", recording, "--comm", "other"), "net")


def test_explain_folds_connections_and_says_who_spoke_last(programs, tmp_path):
    talk = Talkers(programs)
    server, asker = talk.pair("drain", "ask", count=3)
    talk.start("call", f"tcp:127.0.0.1:{server.port}", 2, "hold")
    unix_server = talk.start("serve", f"unix:{tmp_path}/app.sock", 4, "drain")
    unix_client = talk.start("call", f"unix:{tmp_path}/app.sock", 2, "ask")
    address = f"tcp:127.0.0.1:{server.port}"

    def sections(program):
        page = run("--explain", program.pid, "-p", program.pid, "-d", 0.2).stdout
        return [page.split(f"\n{title}\n")[1].split("\n\n")[0] for title in ("Connections", "What its epoll sets watch")]
    for section in sections(server):
        assert f"1 listening on {address}" in section
        assert f"3 accepted on {address} (from talk {asker.pid}): the peer spoke last" in section
        assert f"2 accepted on {address} (from talk {talk.started[2].pid}): nothing was said" in section
    assert f"3 connected to {address} (talk {server.pid}): this process spoke last" in sections(asker)[1]
    assert f"2 connected to unix:{tmp_path}/app.sock (talk {unix_server.pid})" in sections(unix_client)[0]
