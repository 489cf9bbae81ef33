"""What real programs lose while the systemd unit's tabs watch them."""
import re
import statistics
import subprocess

from harness import KERNTOP, NOBODY, ROOT, shell, words
from measure import DEFAULT_TABS, LOAD, report

SECONDS = 4


def report_loss(bench, work, script, throughput_in, target=None):
    """Runs the script with kerntop and without, each going first in turn, and compares each round's pair."""
    watching = [KERNTOP, "-t", DEFAULT_TABS, "-d", 5, "--cost-ceiling", 0, "--record", bench.folder / "unit.kt", "--append",
                "--format", "prometheus", "-o", bench.folder / "unit.prom", "--log-incidents", "--"]

    def throughput(prefix):
        return throughput_in(subprocess.run(words([*prefix, "bash", "-ec", script]), check=True, text=True, cwd=bench.folder,
                                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout)
    bare, losses = [], []
    for turn in range(2 if bench.quick else 10):
        pair = {bool(prefix): throughput(prefix) for prefix in ([], watching)[::1 if turn % 2 else -1]}
        bare.append(pair[False])
        losses.append(100 * (1 - pair[True] / pair[False]))
    low, middle, high = statistics.quantiles(losses, n=4)
    report(f"percent lost by {work}", middle, target,
           f"quartiles {low:.1f} to {high:.1f}; bare {min(bare):,.2f} to {max(bare):,.2f} a second")


def number_before(words_after):
    return lambda output: float(re.findall(rf"([\d.]+) {words_after}", output)[-1])


def database(bench):
    bench.folder.chmod(0o777)
    tools = f"{' '.join(NOBODY)} {shell('pg_config --bindir').strip()}"
    up = (f"{tools}/pg_ctl -s -D data -l log -o '-k {bench.folder} -h \"\"' start; "
          f"trap '{tools}/pg_ctl -s -D data stop' EXIT")
    pgbench = f"{tools}/pgbench -h {bench.folder}"
    shell(f"cd {bench.folder}; {tools}/initdb -N -A trust data; {up}; {pgbench} -q -i -s 10 postgres 2>&1")
    report_loss(bench, "pgbench against PostgreSQL", f"{up}; {pgbench} -c 8 -j 2 -T {SECONDS} postgres",
                number_before(r"\(without initial"), ("<=", 2))


def cache(bench):
    script = ("redis-server --port 0 --unixsocket redis.sock --save '' & trap 'kill $!; wait' EXIT; "
              "until [ -S redis.sock ]; do sleep 0.05; done; redis-benchmark -s redis.sock -q -t get,set -n 300000")
    report_loss(bench, "redis-benchmark against Redis", script, number_before("requests per second"))


def compiler(bench):
    script = (f"TIMEFORMAT='%R seconds'; time ls {ROOT}/base/*.cpp | head -n 6 | "
              f"xargs -P 2 -I FILE g++ -std=c++20 -O1 -I {ROOT} -c FILE -o /dev/null")
    report_loss(bench, "a parallel compile", script, lambda output: 1 / number_before("seconds")(output), ("<=", 2))


def spinlock(bench):
    report_loss(bench, "two CPUs on one spinlock", f"{LOAD} spinlock 1", number_before("calls a second"))


BENCHMARKS = [database, cache, compiler, spinlock]
