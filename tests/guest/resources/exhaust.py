"""Fills one of the kernel's tables, and goes on asking for more:  exhaust.py TABLE"""
import ctypes
import itertools
import os
import resource
import socket
import sys
import time

libc = ctypes.CDLL(None, use_errno=True)
numbers = itertools.count(2)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")


def connection():
    client = socket.socket()
    client.setblocking(False)
    client.connect_ex(listener.getsockname())
    return client


def unread_bytes():
    client = socket.create_connection(listener.getsockname())
    client.setblocking(False)
    client.send(bytes(1 << 20))
    return client


def datagram(family, address):
    with socket.socket(family, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"x", (address, 9))


def port():
    bound = socket.socket(type=socket.SOCK_DGRAM)
    bound.bind(("", 0))
    return bound


def unread_datagrams():
    bound = port()
    for _ in range(8):
        bound.sendto(bytes(8000), ("127.0.0.1", bound.getsockname()[1]))
    return bound


# What takes one more, and how many times are enough where no call fails.
TABLES = {
    "files": (lambda: os.open("/dev/null", os.O_RDONLY), None),
    "conntrack": (connection, 80),
    "arp": (lambda: datagram(socket.AF_INET, f"10.8.0.{next(numbers) % 250 + 2}"), 60),
    "ndisc": (lambda: datagram(socket.AF_INET6, f"fd08::{next(numbers):x}"), 60),
    "aio": (lambda: checked(libc.syscall(206, 64, ctypes.byref(ctypes.c_ulong()))), None),
    "terminals": (os.openpty, None),
    "inotify": (lambda: checked(libc.inotify_init()), None),
    "udp_ports": (port, None),
    "tcp_memory": (unread_bytes, 40),
    "udp_memory": (unread_datagrams, 40),
    "orphans": (lambda: unread_bytes().close(), 40),
}

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
listener = socket.create_server(("127.0.0.1", 0), backlog=999)
take, enough = TABLES[sys.argv[1]]
kept, is_full = [], False
while True:
    try:
        kept.append(take())
        was_refused = len(kept) == enough
    except OSError:
        was_refused = True
    if was_refused and not is_full:
        is_full = True
        print("{}", flush=True)
    time.sleep(0.2 if is_full else 0)
