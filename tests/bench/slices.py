"""What a program loses to a tool that is at rest most of the time, more finely than turns with and without it can tell.

The run is cut into thin slices. Each stretch of them in which the tool did something is compared with the quiet slices around
it, so the machine's drift drops out. A hook that is cheap enough to stay on is in the quiet slices too, and is not seen.
"""
import collections
import itertools
import os
import statistics
import time

from measure import cpu_ns

SLICE_SECONDS = 0.02
# A tool that only wakes and goes back to sleep takes less. That time counts as lost, without a comparison.
STIRRING_SECONDS = 0.0002
# The caches are cold for a moment afterwards, and the kernel clears up after a hook.
SLICES_AFTER = 1
QUIET_NEIGHBOURS = 10
BLOCKS = 20
STUDENTS_T = 2.09  # for that many

Slice = collections.namedtuple("Slice", "seconds work tool_seconds descriptors")


def record(pid, progress, seconds):
    """progress() is the seconds and the work done so far. Each attached hook holds a descriptor."""
    looks, start = [], time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        time.sleep(SLICE_SECONDS - elapsed % SLICE_SECONDS)
        looks.append((*progress(), cpu_ns(pid) / 1e9, len(os.listdir(f"/proc/{pid}/fd"))))
    return [Slice(*(after[at] - before[at] for at in range(3)), max(before[3], after[3]))
            for before, after in itertools.pairwise(looks)]


def disturbed(slices):
    at_rest = statistics.mode(each.descriptors for each in slices)
    active = [each.descriptors > at_rest or each.tool_seconds > STIRRING_SECONDS for each in slices]
    return [any(active[max(0, at - SLICES_AFTER):at + 1]) for at in range(len(slices))]


def rate(slices):
    return sum(each.work for each in slices) / sum(each.seconds for each in slices)


def seconds_lost(slices, marks):
    """For each slice, how much of its length the program lost."""
    quiet = [each for each, is_marked in zip(slices, marks) if not is_marked]
    lost, passed = [], 0
    for each, is_marked in zip(slices, marks):
        if is_marked:
            lost.append(each.seconds - each.work / rate(quiet[max(0, passed - QUIET_NEIGHBOURS):passed + QUIET_NEIGHBOURS]))
        else:
            lost.append(each.tool_seconds / os.cpu_count())
            passed += 1
    return lost


def percent_lost(pid, progress, seconds):
    """The loss, and half the width of its 95% interval."""
    slices = record(pid, progress, seconds)
    lost, size = seconds_lost(slices, disturbed(slices)), len(slices) // BLOCKS
    blocks = [100 * sum(lost[at:at + size]) / sum(each.seconds for each in slices[at:at + size])
              for at in range(0, size * BLOCKS, size)]
    return statistics.mean(blocks), STUDENTS_T * statistics.stdev(blocks) / BLOCKS ** 0.5
