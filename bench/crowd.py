"""What 2,000 idle sandboxes cost: memory, the server's time, and the speed of the next. BENCH_CROWD is how many.

Memory is what the whole host loses, so nothing else may start or end meanwhile. Linux keeps the loop devices
afterwards, and until a reboot it gives each new memory cgroup tables that are sized for the crowd's file systems.
"""

import itertools
import os
import time
from pathlib import Path

from harness import ROUNDS, LeanClient, judge, running_server
from harness.jobs import time_echo
from harness.measure import IDLE_SECONDS, in_a_row, in_turn, percentile, summarize, verdict
from support.faults import monitor_pid

FEW = 20
MANY = int(os.environ.get("BENCH_CROWD", "2000"))
# By then, each command's keeper has stopped waiting for the next.
WATCH_SECONDS = 30
# A shape that is asked for only once has no pool.
UNSEEN_ZONES = (f"ZONE{number}" for number in itertools.count())


def memory_left():
    """Bytes that are available, and bytes that are free: the first includes caches that Linux drops on demand."""
    figures = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return [1024 * int(figures[name]) for name in ("MemAvailable:", "MemFree:")]


def cpu_seconds(*pids):
    """With the children that they have waited for."""
    ticks = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15] for pid in pids)
    return sum(int(count) for counts in ticks for count in counts) / os.sysconf("SC_CLK_TCK")


def timed(job, *arguments):
    started = time.perf_counter()
    result = job(*arguments)
    return time.perf_counter() - started, result


def time_calls(client, sandbox):
    def create(**fields):
        seconds, made = timed(lambda: client.create(**fields))
        client.kill(made)
        return seconds

    jobs = {
        "create": create,
        "cold create": lambda: create(envVars={"TZ": next(UNSEEN_ZONES)}),
        "get": lambda: timed(client.get, sandbox)[0],
        "exec": lambda: time_echo(client, sandbox),
    }
    rounds = ROUNDS // 2
    times = {f"{name}, after an idle": in_turn({name: job}, rounds, IDLE_SECONDS)[name] for name, job in jobs.items()}
    return times | {f"{name}, back to back": in_a_row(job, rounds) for name, job in jobs.items()}


def add_sandboxes(client, count):
    for _ in range(count):
        sandbox = client.create(timeout=3600)
        time_echo(client, sandbox)
    return sandbox


with running_server() as server:
    client = LeanClient(server)
    sandbox = add_sandboxes(client, FEW)
    with_few = time_calls(client, sandbox)
    before = memory_left()
    add_sandboxes(client, MANY - FEW)

    print(f"{MANY} sandboxes alive, each after one command")
    time.sleep(2)
    pids = server.process.pid, monitor_pid(server)
    spent = cpu_seconds(*pids)
    time.sleep(WATCH_SECONDS)
    judge("the idle server and monitor", (cpu_seconds(*pids) - spent) / WATCH_SECONDS * 100, "% of a core", at_most=1)
    used, with_caches = ((old - new) / (MANY - FEW) / 1e6 for old, new in zip(before, memory_left(), strict=True))
    judge("host memory", used, "MB a sandbox", at_most=2)
    judge("the same with what is only cached", with_caches, "MB a sandbox")

    print(f"  {'':26}  {'p50 ms':>8}  {'p99 ms':>8}  p50 / with {FEW}")
    for name, times in time_calls(client, sandbox).items():
        ratio = percentile(times, 50) / percentile(with_few[name], 50)
        figures = f"{percentile(times, 50) * 1e3:8.2f}  {percentile(times, 99) * 1e3:8.2f}  {ratio:.2f}"
        print(f"  {name:26}  {figures}{verdict(ratio, at_most=1.5)}")
        summarize(f"{name}, with {MANY} alive", times, f"with {FEW}", with_few[name], 1.5)
