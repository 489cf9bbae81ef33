"""Runs kerntop and its peers in turn on the same workloads, and prints the ratios. See docs/performance.md."""
import argparse
import signal
import tempfile
from pathlib import Path

import hooks
import inside_programs
import own_work
import resources
import services
import sockets
from measure import Bench

MODULES = (hooks, own_work, services, sockets, inside_programs, resources)
BENCHMARKS = {each.__name__: each for module in MODULES for each in module.BENCHMARKS}


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer rounds and shorter runs")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    options = parser.parse_args()
    for name in set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {name}")
    # A job in the background ignores this signal, and so would the peers that are to be ended by it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in options.names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), options.quick)
            try:
                BENCHMARKS[name](bench)
            finally:
                # A later program may hold a lock that keeps an earlier one from dying.
                for program in reversed(bench.programs):
                    program.kill()


if __name__ == "__main__":
    main()
