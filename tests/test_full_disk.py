"""A state folder whose disk fills up. The disk is a small file system in a mount namespace of the test's own."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

import httpx
import pytest
from e2b import SandboxException

from support import IS_ROOT, Server, wait_until
from support.confinement import criu_flags, output, require
from support.host import assert_no_sanitizer_report

pytestmark = pytest.mark.skipif(not IS_ROOT, reason="mounts a small file system, which takes root")

MB = 2**20
DISK_MB = 256
RESERVE_MB = 32
# What the SDK raises for a command whose sandbox stops under it depends on the moment.
CUT_OFF = (SandboxException, httpx.HTTPError)


class SmallDisk:
    def __init__(self, folder):
        script = f"""
            truncate -s {DISK_MB}M image; mke2fs -qt ext4 -m0 -b4096 image
            mount -o loop image disk; mkdir -m700 disk/state; echo mounted; exec cat
        """
        (folder / "disk").mkdir()
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", script], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline() == b"mounted\n"
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--mount"]
        self.path = Path(f"/proc/{self._holder.pid}/cwd/disk")
        # The mount hides this link, so that one path leads to the state folder from both namespaces.
        (folder / "disk/state").symlink_to(self.path / "state")
        (folder / "state").symlink_to("disk/state")

    def free_mb(self):
        status = os.statvfs(self.path)
        assert status.f_blocks * status.f_frsize <= DISK_MB * MB, "this is not the small disk"
        return status.f_bavail * status.f_frsize // MB

    def fill(self):
        """To the last block, as another program might."""
        size, step = 0, (self.free_mb() + 1) * MB
        with (self.path / "filler").open("ab") as filler:
            while step >= 4096 and size <= DISK_MB * MB:
                try:
                    os.posix_fallocate(filler.fileno(), size, step)
                    size += step
                except OSError as failure:
                    assert failure.errno == errno.ENOSPC
                    step //= 2

    def make_room(self):
        (self.path / "filler").unlink(missing_ok=True)

    def close(self):
        self._holder.communicate()


@pytest.fixture
def stage():
    with contextlib.closing(Server("--disk-reserve", RESERVE_MB)) as server:
        with contextlib.closing(SmallDisk(server.state_dir.parent)) as disk:
            server.prefix = disk.enter
            try:
                yield server.start(), disk
            finally:
                disk.make_room()
                subprocess.run([*disk.enter, server.program, "stop", "--kill", "--state-dir", server.state_dir])
                log = server.log()
                server.state_dir.unlink()
    assert_no_sanitizer_report(log)


def states(server):
    return {box["sandboxID"]: box["state"] for box in server.api.get("/v2/sandboxes").raise_for_status().json()}


def wait_until_stopped(server, sandbox):
    wait_until(lambda: states(server)[sandbox.sandbox_id] == "paused", "the sandbox to be stopped")


def assert_says_disk_is_full(reply):
    assert reply.status_code == 507, f"{reply.request.method} {reply.request.url.path}: {reply.text}"
    assert any(words in reply.text for words in ["disk has 0 MB left", "disk is full", "No space left"]), reply.text


@pytest.mark.once
def test_a_sandbox_that_would_fill_the_disk_is_stopped_and_no_write_is_lost(stage):
    require("disk limit", "ok")
    server, disk = stage
    writer, neighbour = server.create(), server.create()
    neighbour.files.write("note", "kept")

    # It ends below twice the reserve but above 1.25 times, so no delay of the monitor brings the neighbour down.
    pieces = 0
    with contextlib.suppress(*CUT_OFF):
        while disk.free_mb() >= 2 * RESERVE_MB - 8:
            writer.commands.run(f"yes {pieces + 1} | head -c 8M > {pieces + 1} && sync -f .")
            pieces += 1
    wait_until_stopped(server, writer)
    assert "short of room" in server.log()
    assert output(neighbour, "cat note") == "kept"

    writer.connect()
    check = f"for n in $(seq {pieces}); do yes $n | head -c 8M | cmp - $n || exit; done; echo whole"
    assert (pieces > 10, output(writer, check)) == (True, "whole")


def test_room_that_a_sandbox_only_claims_stops_nobody_else(stage):
    require("disk limit", "ok")
    server, _ = stage
    claimer, neighbour = server.create(), server.create()
    with contextlib.suppress(*CUT_OFF):
        claimer.commands.run(f"fallocate -l {DISK_MB + 64}M claim")
    wait_until_stopped(server, claimer)
    assert output(neighbour, "echo spared") == "spared"
    assert output(claimer.connect(), "rm claim; echo removed") == "removed"


@pytest.mark.once
def test_processes_move_to_disk_only_if_they_fit_and_stay_there_while_it_is_full(stage):
    server, disk = stage
    server.restart(*server.flags, *criu_flags(), "--pause-to-disk", "1s")
    small, large = server.create(), server.create()
    sleeper = small.commands.run("sleep 600", background=True, timeout=0)
    large.run_code(f"held = b'x' * {(DISK_MB - RESERVE_MB) * MB}")
    for sandbox, words in [(small, "Moved to disk"), (large, "of memory to save")]:
        sandbox.pause()
        route = f"/sandboxes/{sandbox.sandbox_id}/logs"
        wait_until(lambda route=route, words=words: words in server.api.get(route).text, words, interval=0.1)

    disk.fill()
    assert_says_disk_is_full(server.api.post(f"/v2/sandboxes/{small.sandbox_id}/connect"))
    disk.make_room()
    assert [process.pid for process in small.connect().commands.list()] == [sleeper.pid]
    assert large.connect().run_code("held[-1]").text == "120"


@pytest.mark.parametrize("restart", [False, True])
def test_a_full_disk_gives_clear_errors_and_loses_nothing(stage, restart):
    server, disk = stage
    kept = running, frozen, stopped = [server.create() for _ in range(3)]
    doomed = server.create()
    for sandbox in kept:
        sandbox.files.write("note", "kept")
    stopped.files.write("too large for a snapshot", os.urandom(4 * MB))
    running.commands.run("sync -f .")
    frozen.pause()
    stopped.pause(mode="filesystem")
    volume = server.api.post("/volumes", json={"name": "data"}).raise_for_status().json()
    file = {
        "url": f"/volumecontent/{volume['volumeID']}/file",
        "params": {"path": "/file", "force": True},
        "headers": {"Authorization": f"Bearer {volume['token']}"},
    }
    server.api.put(**file, content="old").raise_for_status()

    disk.fill()
    wait_until_stopped(server, running)
    if restart:
        server.kill()
        server.start()
        disk.fill()

    for reply in [
        server.api.post("/v2/sandboxes", json={"templateID": "base"}),
        *(server.api.post(f"/v2/sandboxes/{sandbox.sandbox_id}/connect") for sandbox in kept),
    ]:
        assert reply.status_code == 507 and "reserve of 32 MB" in reply.text, reply.text
    # The spares ended with the rest, and clearing them away would make room between a fill and its request.
    folders, trash = server.state_dir / "sandboxes", server.state_dir / "monitor/trash"
    wait_until(lambda: len(os.listdir(folders)) == len([*kept, doomed]) and not os.listdir(trash), "the spares to go")
    for request in [
        lambda: server.api.put(**file, content=bytes(16 * MB)),
        lambda: server.api.post(f"/sandboxes/{stopped.sandbox_id}/snapshots", json={}),
        lambda: server.api.post("/volumes", json={"name": "more"}),
    ]:
        disk.fill()
        assert_says_disk_is_full(request())
    assert server.api.get(**file).text == "old"
    assert doomed.kill()
    assert set(states(server)) == {sandbox.sandbox_id for sandbox in kept}

    disk.make_room()
    server.restart()
    assert set(states(server)) == {sandbox.sandbox_id for sandbox in kept}
    assert [sandbox.connect().files.read("note") for sandbox in kept] == ["kept"] * 3
    assert [each["name"] for each in server.api.get("/volumes").json()] == ["data"]
    assert output(server.create(), "echo new") == "new"
