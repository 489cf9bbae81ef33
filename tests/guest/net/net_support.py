"""What the tests of sockets share."""
import subprocess

from harness import BUILD, PATIENCE

TALK = BUILD / "tests" / "guest" / "net" / "talk"


class Talkers:
    """Starts servers and clients, in a network namespace if one is named."""

    def __init__(self, programs):
        self.programs, self.started = programs, []

    def start(self, *arguments, netns=None):
        program = self.programs(*(["ip", "netns", "exec", netns] if netns else []), TALK, *arguments)
        program.port = program.next().get("port")
        self.started.append(program)
        return program

    def pair(self, server_habit, client_habit, host="127.0.0.1", count=1, backlog=16, kind="tcp"):
        server = self.start("serve", f"{kind}:{host}:0", backlog, server_habit)
        return server, self.start("call", f"tcp:{host}:{server.port}", count, client_habit)

    def pids(self):
        return ",".join(str(program.pid) for program in self.started)


def socket_alarms(frame):
    return [finding for finding in frame["findings"] if finding["severity"] != "note" and finding["kind"] in ("network", "hang")]


def about(frame, text):
    """The alarms whose sentence has that text, followed by no more digits."""
    return [finding for finding in socket_alarms(frame)
            if any(not rest[:1].isdigit() for rest in finding["sentence"].split(text)[1:])]


def victims(finding):
    return {victim.get("pid") for victim in finding["victims"]}


def confirmation(finding):
    return subprocess.run(finding["confirm"], shell=True, check=True, capture_output=True, text=True, timeout=PATIENCE).stdout
