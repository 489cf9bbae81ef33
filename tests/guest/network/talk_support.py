"""Stages conversations between processes, and reads what kerntop says of them."""
import itertools
import socket
import subprocess

from harness import BUILD, KERNTOP, Program, rows

TALKER = BUILD / "tests" / "guest" / "network" / "talker"
WAYS = ["block", "poll", "select", "epoll", "uring"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Talks:
    """Starts programs, and ends them all."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []
        self._numbers = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for program in self.started:
            program.process.kill()
        for program in self.started:
            program.kill()

    def start(self, *command, prefix=()):
        self.started.append(Program([*prefix, *command]))
        return self.started[-1]

    def talker(self, *arguments, prefix=()):
        program = self.start(TALKER, *arguments, prefix=prefix)
        program.next()
        return program

    def address(self, scheme):
        if scheme == "unix":
            return f"unix:{self.folder}/{next(self._numbers)}.sock"
        return f"tcp:::1:{free_port()}" if scheme == "tcp6" else f"{scheme}:127.0.0.1:{free_port()}"

    def serve(self, address, manner, *more, name="server", prefix=()):
        server = self.talker("serve", address, name, manner, *more, prefix=prefix)
        server.address = address
        return server

    def call(self, address, manner="asking", way="block", *more, name="client", prefix=()):
        return self.talker("call", address, name, manner, way, *more, prefix=prefix)

    def hold(self, path, name="backup"):
        holder = self.talker("hold", path, name)
        holder.next()
        return holder

    def nginx(self, *servers, settings="", prefix=()):
        """One process that passes each port's requests on to an address."""
        blocks = "".join(f"server {{ listen {port}; location / {{ proxy_pass http://{target}; }} }}" for port, target in servers)
        paths = "".join(f"{kind}_temp_path {self.folder};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        file = self.folder / f"nginx-{next(self._numbers)}.conf"
        file.write_text(f"daemon off; master_process off; pid {file}.pid; events {{}} "
                        f"http {{ access_log off; proxy_read_timeout 1h; {settings} {paths} {blocks} }}")
        return self.start("/usr/sbin/nginx", "-e", "stderr", "-c", file, prefix=prefix)

    def curl(self, url, prefix=()):
        return self.start("curl", "-s", "-o", "/dev/null", "--noproxy", "*", "--retry", 60, "--retry-delay", 1,
                          "--retry-connrefused", url, prefix=prefix)

    def musl_lookup(self, settings, *arguments):
        """Asks through musl's resolver, with that for its /etc/resolv.conf."""
        file = self.folder / f"resolv-{next(self._numbers)}.conf"
        file.write_text(settings)
        program = self.start("unshare", "-m", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"', file,
                             TALKER.with_name("musl_lookup"), *arguments)
        program.next()
        return program

    def watch(self, *arguments, everything=False):
        pids = [] if everything else ["-p", ",".join(str(program.pid) for program in self.started)]
        return self.start(KERNTOP, "--format", "json", "-t", "stuck", "-g", "owner,lock,type,thread", *pids, *arguments)


def wait_of(frame, program):
    """The owner, lock, type and thread rows of a process's wait, or None."""
    found = [(owner, lock, kind, thread) for owner in rows([frame], "stuck") for lock in owner["children"]
             for kind in lock["children"] for thread in kind["children"] if thread["pid"] == program.pid]
    return found[0] if found else None


def finding_of(frame, program):
    found = [finding for finding in frame["findings"] if any(each.get("pid") == program.pid for each in finding["victims"])]
    return found[0] if found else None


def confirmation(finding):
    return subprocess.run(["sh", "-ec", finding["confirm"]], check=True, stdout=subprocess.PIPE, text=True).stdout
