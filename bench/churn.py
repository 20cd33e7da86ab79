"""Create, run and kill without a break from 8 clients, beside `runc run` 8 at a time, for BENCH_SECONDS (30)."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Bundle, LeanClient, judge, running_server, time_to_first_output
from harness.jobs import ECHO, ECHOED, time_new_sandbox
from harness.measure import SETTLE_SECONDS, percentile

CLIENTS = 8
SECONDS = float(os.environ.get("BENCH_SECONDS", "30"))


def repeat(job, until):
    times = []
    while (started := time.perf_counter()) < until:
        job()
        times.append(time.perf_counter() - started)
    return times


def sustain(name, jobs):
    """Returns how many were done in a second."""
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        times = [seconds for each in threads.map(lambda job: repeat(job, started + SECONDS), jobs) for seconds in each]
    rate = len(times) / (time.perf_counter() - started)
    usual, slow = percentile(times, 50), percentile(times, 99)
    print(f"  {name}: {rate:.0f} a second; p50 {usual * 1e3:.1f} ms, p99 {slow * 1e3:.1f} ms")
    return rate


print(f"Create, run and kill for {SECONDS:g} s from {CLIENTS} clients")
with running_server() as server:
    clients = [LeanClient(server) for _ in range(CLIENTS)]
    ours = sustain("Cubby", [lambda client=client: time_new_sandbox(client) for client in clients])
time.sleep(SETTLE_SECONDS)
with Bundle("runc", *ECHO) as runc:
    theirs = sustain("runc run", [lambda: time_to_first_output(runc.run_command(), ECHOED)] * CLIENTS)
judge(f"{ours:.0f} a second, and runc {theirs:.0f}", ours / theirs, "times its rate", at_least=2)
