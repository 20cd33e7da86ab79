"""Crashes of a test's own server, monitor and sandboxes."""

import contextlib
import os
import re
import select
import signal
from pathlib import Path

from .waiting import PATIENCE


def monitor_pid(server):
    return int((server.state_dir / "monitor/lock").read_text().split()[0])


def guest_pid(sandbox):
    """The host's number for the sandbox's PID 1, found by the PID namespace that the sandbox reports."""
    namespace = sandbox.commands.run("readlink /proc/self/ns/pid").stdout.strip()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "ns/pid") == namespace and status_field(process, "NSpid")[-1] == "1":
                return int(process.name)
    raise AssertionError(f"no process is the first of {namespace}")


def recorded_guest_pid(server, sandbox_id):
    """The same without a command, as the monitor noted it."""
    return int(re.search(r"pid=(\d+)", (server.state_dir / "sandboxes" / sandbox_id / "guest").read_text())[1])


def status_field(process, name):
    lines = (process / "status").read_text().splitlines()
    return next(line.split()[1:] for line in lines if line.startswith(f"{name}:"))


def kill_and_wait(*pids):
    """kill -9 of each in turn. All are pinned first, since the end of one may end the next and free its number."""
    with contextlib.ExitStack() as cleanup:
        pidfds = {pid: os.pidfd_open(pid) for pid in pids}
        for pid, pidfd in pidfds.items():
            cleanup.callback(os.close, pidfd)
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
                thaw_sandbox_of(pid)
            waiting = select.poll()
            waiting.register(pidfd, select.POLLIN)
            assert waiting.poll(60_000 * PATIENCE), f"process {pid} did not end"


def thaw_sandbox_of(pid):
    """On cgroup v1 a frozen guest cannot die."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers == "freezer" and Path(path).name.startswith("cubby-"):
                for state in Path("/sys/fs/cgroup/freezer").glob(f"**/{Path(path).name}/freezer.state"):
                    state.write_text("THAWED")


def crash(server, *pids):
    """Kills the server, and then these."""
    kill_and_wait(server.process.pid, *pids)
    server.kill()


def reboot(server, guest_pids):
    """What a reboot does, as far as a test can: every process ends without warning, and a new server starts."""
    crash(server, monitor_pid(server), *guest_pids)
    server.start()
