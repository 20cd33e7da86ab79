"""Timing things, and printing them as ratios to a peer."""

import math
import os
import subprocess
import time
from pathlib import Path

from .summary import add_row

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "100"))
WARM_UP_ROUNDS = 4

# Some kernel locks are cheap only in quick succession, which real use is not. It also lets clean-ups finish.
IDLE_SECONDS = 0.05
SETTLE_SECONDS = 1.5


def compare(title, contenders, peer, target=None, rounds=ROUNDS, idle=IDLE_SECONDS, back_to_back=True):
    """`contenders` maps names to functions that do the job once and return its seconds.

    Ratios are to `peer`, or to the fastest if that is a list of names. `target` is the first contender's greatest.
    With no `idle`, they only run back to back.
    """
    paces = {f"after {idle * 1e3:.0f} ms idle": in_turn(contenders, rounds, idle)} if idle else {}
    if back_to_back:
        paces["back to back"] = {name: in_a_row(job, rounds) for name, job in contenders.items()}

    width = max(map(len, [*contenders, *paces])) + 2
    print(f"{title} ({rounds} rounds)")
    for pace, samples in paces.items():
        medians = {name: percentile(times, 50) for name, times in samples.items()}
        fastest = peer if isinstance(peer, str) else min(peer, key=medians.get)
        print(f"  {pace:{width}}  {'p50 ms':>8}  {'p99 ms':>8}  p50 / {fastest}")
        for place, (name, times) in enumerate(samples.items()):
            ratio = medians[name] / medians[fastest]
            figures = f"{medians[name] * 1e3:8.2f}  {percentile(times, 99) * 1e3:8.2f}  {ratio:.2f}"
            print(f"    {name:{width - 2}}  {figures}{verdict(ratio, at_most=target) if place == 0 else ''}")
        summarize(f"{title}, {pace}", next(iter(samples.values())), fastest, samples[fastest], target)


def summarize(work, times, peer, peer_times, target):
    ours, theirs = percentile(times, 50), percentile(peer_times, 50)
    add_row(
        work,
        f"{ours * 1e3:.2f} / {percentile(times, 99) * 1e3:.2f} ms",
        verdict(ours / theirs, at_most=target),
        f"{peer}: {theirs * 1e3:.2f} ms",
        f"{ours / theirs:.2f}",
    )


def in_turn(contenders, rounds, idle):
    """They take turns, so that a change in the machine's load falls on all alike."""
    samples = {name: [] for name in contenders}
    for _ in range(min(WARM_UP_ROUNDS, rounds) + rounds):
        for name, job in contenders.items():
            time.sleep(idle)
            samples[name].append(job())
    return {name: times[-rounds:] for name, times in samples.items()}


def in_a_row(job, rounds):
    """What it leaves to be done in the background falls on nobody else's rounds."""
    time.sleep(SETTLE_SECONDS)
    times = in_turn({"job": job}, rounds, 0)["job"]
    time.sleep(SETTLE_SECONDS)
    return times


def judge(name, value, unit, **target):
    """Prints a figure that is no time. The target is `at_most` or `at_least`."""
    print(f"  {name}: {value:.2f} {unit}{verdict(value, **target)}")
    add_row(name, f"{value:.2f} {unit}", verdict(value, **target))


def verdict(value, at_most=None, at_least=None):
    if at_most is not None:
        return f"  {'meets' if value <= at_most else 'MISSES'} <= {at_most}"
    if at_least is not None:
        return f"  {'meets' if value >= at_least else 'MISSES'} >= {at_least}"
    return ""


def percentile(values, percent):
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def peak_resident_bytes(pid):
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def time_to_first_output(command, expected, **options):
    """Seconds from starting a program to its first line. Its end is waited for, but not counted."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options) as process:
        line = process.stdout.readline()
        seconds = time.perf_counter() - started
    assert (line, process.returncode) == (expected, 0), (
        f"{command} printed {line!r} and ended with {process.returncode}"
    )
    return seconds
