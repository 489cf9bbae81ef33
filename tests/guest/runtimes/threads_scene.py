"""Threads that wait for each other in known ways:  python3 threads_scene.py SCENE"""
import concurrent.futures
import json
import queue
import sys
import threading
import time

ledger = threading.Lock()
cache = threading.RLock()
ids = {}


def start(name, work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    ids[name] = thread.native_id


def post():
    with ledger:  # post waits here
        threading.Event().wait()


def audit():
    ledger.acquire()  # audit waits here


def refill():
    with cache:  # refill waits here
        held.set()
        threading.Event().wait()  # refill holds here


def crunch():
    while True:
        sum(range(1000))


def serve():
    while True:
        time.sleep(0.0001)


def take_under_a_lock(work):
    with threading.Lock():
        work.get()


pool = concurrent.futures.ThreadPoolExecutor(2)
pool.submit(int).result()
start("queue", queue.Queue().get)
start("simple", lambda: take_under_a_lock(queue.SimpleQueue()))
start("semaphore", threading.Semaphore(0).acquire)
start("timer", lambda: threading.Event().wait(3600))
if sys.argv[1] == "locks":
    held = threading.Event()
    ledger.acquire()
    start("holder", refill)
    held.wait()
    for each in (post, audit, refill):
        start(each.__name__, each)
if sys.argv[1] == "gil":
    start("crunch", crunch)
    start("serve", serve)
print(json.dumps(ids), flush=True)
sys.stdin.read()
