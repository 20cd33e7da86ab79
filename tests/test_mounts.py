"""Folders of the host that a sandbox shares: ro and rw."""

import ctypes
import os
import socket
import stat
import tempfile
from pathlib import Path

import httpx
import pytest

from support import IS_ROOT, run_cubby
from support.faults import crash, monitor_pid
from support.folders import create_with_mounts, failure, host_mount, owners, request_mounts, shell
from support.mcp_client import RawClient

ME = (os.getuid(), os.getgid())
LANDLOCK_VERSION = ctypes.CDLL(None).syscall(444, None, 0, 1)


@pytest.fixture
def folder(allowed):
    path = Path(tempfile.mkdtemp(dir=allowed))
    (path / "private.txt").write_text("from the host\n")
    (path / "private.txt").chmod(0o600)
    return path


@pytest.fixture
def local(state_dir):
    return lambda *args, **options: run_cubby(
        *args, env={"CUBBY_STATE_DIR": state_dir, **options.pop("env", {})}, **options
    )


def test_a_read_only_folder_is_live_and_cannot_be_changed(mounting, folder):
    sandbox = create_with_mounts(mounting, {"hostPath": str(folder), "path": "/in/put/"})
    assert shell(sandbox, "cat /in/put/private.txt; stat -c %U /in/put") == "from the host\nuser\n"
    (folder / "later").write_text("new")
    assert sandbox.files.read("/in/put/later") == "new"
    for script in ["echo x > /in/put/later", "touch /in/put/new", "rm /in/put/later", "chmod 777 /in/put"]:
        assert "Read-only file system" in failure(sandbox, script, user="root")
    detail = mounting.api.get(f"/sandboxes/{sandbox.sandbox_id}").json()
    assert detail["hostMounts"] == [host_mount(folder, "ro", "/in/put")]


def test_what_commands_uploads_and_cells_write_belongs_to_the_caller_at_once(mounting, folder):
    sandbox = create_with_mounts(mounting, host_mount(folder, "rw"))
    shell(sandbox, "cd /work; mkdir a b; echo 1 > a/command; mv a/command b; ln -s b link; echo more >> private.txt")
    sandbox.files.write("/work/c/d/upload", "2")
    assert sandbox.run_code("open('/work/cell', 'w').write('3')").error is None
    assert [(folder / name).read_text() for name in ("b/command", "c/d/upload", "cell")] == ["1\n", "2", "3"]
    assert (folder / "private.txt").read_text() == "from the host\nmore\n"
    assert owners(folder) == {ME}


def test_the_user_keeps_its_home_and_sudo(mounting, folder):
    sandbox = create_with_mounts(mounting, host_mount(folder, "rw", "/home/user/project"))
    script = "touch ~/file /usr/local/bin/tool; python3 -c 'import os; print(os.access(\"/home/user\", os.W_OK))'"
    assert shell(sandbox, f"{script}; id -un; sudo id -un; ls ~/project") == "True\nuser\nroot\nprivate.txt\n"


def test_a_sandbox_whose_user_is_root_writes_as_the_caller_too(mounting, folder):
    sandbox = create_with_mounts(mounting, host_mount(folder, "rw"), user="root")
    assert shell(sandbox, "mkdir /work/d; echo x > /work/d/f; echo y > /etc/f; stat -c %U /work") == "root\n"
    assert (folder / "d/f").read_text() == "x\n"
    assert owners(folder) == {ME}


def test_what_other_ids_write_is_handed_over_at_a_pause_and_at_the_end(mounting, folder):
    sandbox = create_with_mounts(mounting, host_mount(folder, "rw"))
    shell(sandbox, "sudo mkdir -m 700 /work/d; sudo touch /work/d/f; sudo ln -s /etc/passwd /work/link")
    sandbox.pause()
    assert owners(folder) == {ME}
    sandbox.connect()
    shell(sandbox, "sudo chown -R 5:6 /work")
    sandbox.kill()
    assert owners(folder) == {ME}
    assert sorted(path.name for path in folder.rglob("*")) == ["d", "f", "link", "private.txt"]


@pytest.mark.skipif(not IS_ROOT, reason="only root can mount another user's folder for writing")
def test_roots_server_writes_as_the_folders_owner(mounting, folder):
    os.chown(folder, 4321, 4322)
    sandbox = create_with_mounts(mounting, host_mount(folder, "rw"))
    assert "Permission denied" in failure(sandbox, "cat /work/private.txt", user="root")
    shell(sandbox, "rm -f /work/private.txt; touch /work/mine; sudo touch /work/roots")
    sandbox.kill()
    assert owners(folder) == {(4321, 4322)}


PRIVILEGED_FILES = """
import os, stat, struct
os.chdir("/work")
fd = os.open("file", os.O_CREAT | os.O_WRONLY, 0o755)
attempts = {
    "chmod": lambda: os.chmod("file", 0o4755),
    "fchmod": lambda: os.fchmod(fd, 0o2755),
    "fchmodat": lambda: os.chmod("file", 0o4755, dir_fd=os.open(".", os.O_RDONLY)),
    "open": lambda: os.open("opened", os.O_CREAT | os.O_WRONLY, 0o4755),
    "tmpfile": lambda: os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o2755),
    "mknod": lambda: os.mknod("made", stat.S_IFREG | 0o4755),
    "device": lambda: os.mknod("null", stat.S_IFCHR | 0o666, os.makedev(1, 3)),
    "whiteout": lambda: os.mknod("whiteout", stat.S_IFCHR, 0),
    "capability": lambda: os.setxattr("file", "security.capability", struct.pack("<6I", 0x3000001, 1, 0, 0, 0, 1000)),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except PermissionError:
        pass
"""


def test_no_set_id_or_device_file_can_be_made(mounting, folder):
    sandbox = create_with_mounts(mounting, host_mount(folder, "rw"))
    sandbox.files.write("/tmp/try.py", PRIVILEGED_FILES)
    assert shell(sandbox, "python3 /tmp/try.py; sudo python3 /tmp/try.py") == ""
    assert sorted(path.name for path in folder.iterdir()) == ["file", "private.txt"]
    assert stat.S_IMODE((folder / "file").stat().st_mode) == 0o755


@pytest.mark.skipif(LANDLOCK_VERSION < 9, reason="this kernel's Landlock cannot restrict Unix sockets")
def test_a_host_socket_in_the_folder_is_out_of_reach(mounting, folder):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "agent"))
        listener.listen()
        sandbox = create_with_mounts(mounting, host_mount(folder, "ro"))
        dial = 'python3 -c \'from socket import *; s = socket(AF_UNIX); s.bind("/tmp/own"); s.listen(); '
        assert "PermissionError" in failure(sandbox, dial + 'socket(AF_UNIX).connect("/work/agent")\'')
        shell(sandbox, "rm /tmp/own; " + dial + 'socket(AF_UNIX).connect("/tmp/own")\'')


def test_a_link_in_the_folder_stays_within_the_sandbox(mounting, folder, allowed):
    (allowed / "secret").write_text("outside")
    (folder / "absolute").symlink_to(allowed / "secret")
    (folder / "relative").symlink_to("../secret")
    sandbox = create_with_mounts(mounting, host_mount(folder, "rw"))
    for name in ["absolute", "relative", "../secret"]:
        assert "No such file" in failure(sandbox, f"cat /work/{name}", user="root")


def test_the_server_mounts_only_what_it_was_allowed(mounting, folder, allowed, server):
    (folder / "link").symlink_to("/var")
    for source, status, reason in [
        ("/var/tmp", 403, "--allow-mount"),
        (f"{allowed}x", 403, "--allow-mount"),
        (f"{allowed}/..", 403, "--allow-mount"),
        (folder / "link", 400, "has a link"),
        (folder / "link/tmp", 400, "has a link"),
        (folder / "missing", 400, "No such file"),
        (folder / "private.txt", 400, "Not a directory"),
    ]:
        for mode in ["ro", "rw"]:
            reply = request_mounts(mounting, host_mount(source, mode))
            assert (reply.status_code, reason in reply.text) == (status, True), reply.text
    assert request_mounts(server, host_mount(folder, "ro")).status_code == 403


def test_bad_mounts_are_refused_with_the_reason(mounting, folder):
    for mounts, reason in [
        ([host_mount(folder, "write")], "ro, rw or copy"),
        ([host_mount(folder, "ro", "work")], "absolute"),
        ([host_mount(folder, "ro", "/")], "ordinary folder"),
        ([host_mount(folder, "ro", "/tmp/../proc/x")], "ordinary folder"),
        ([host_mount(folder, "ro", "/" + "x" * 2000)], "longer than"),
        ([host_mount(folder, "ro", "/etc/passwd")], "Not a directory"),
        ([host_mount(folder, "ro", "/usr/nothing")], "Read-only"),
        ([{**host_mount(folder, "rw"), "readOnly": True}], "readOnly"),
        ([{"path": "/work"}], "hostPath"),
        (["a:b"], "path"),
        ([host_mount(folder, "ro"), host_mount(folder, "rw", "/work/in")], "overlap"),
        ([host_mount(folder, "ro", f"/m{n}") for n in range(17)], "at most 16"),
    ]:
        reply = request_mounts(mounting, *mounts)
        assert (reply.status_code, reason in reply.text) == (400, True), reply.text


def test_mounts_outlast_a_crash_and_a_start_from_files_but_not_their_permission(start_server, allowed, folder):
    source = folder / 'a b\n日:%41"'
    source.mkdir()
    private = start_server("--allow-mount", allowed)
    sandbox = create_with_mounts(private, host_mount(source, "rw", "/the work"))
    route = f"/sandboxes/{sandbox.sandbox_id}"

    def start_from_files():
        assert private.api.post(f"{route}/pause", json={"memory": False}).status_code in (204, 409)
        return private.api.post(f"{route}/connect", json={"timeout": 300})

    crash(private, monitor_pid(private))
    private.start()
    shell(sandbox, "echo 1 >> '/the work/log'; echo own > ~/own")
    assert start_from_files().status_code == 201
    assert shell(sandbox, "echo 2 >> '/the work/log'; cat ~/own") == "own\n"
    assert (source / "log").read_text() == "1\n2\n"
    assert owners(source) == {ME}

    source.rename(folder / "moved")
    source.symlink_to(allowed)
    assert "has a link" in start_from_files().text
    private.restart("--allow-mount", folder / "moved")
    assert "--allow-mount" in start_from_files().text


def test_a_clients_own_server_mounts_any_folder_but_only_for_its_socket(local, folder, state_dir):
    (folder / "a:b").mkdir()
    (folder / "alias").symlink_to("a:b")
    flags = ["--mount", "a:b:/out:rw", "--mount", "~:/in", "--mount", "alias:/same:ro"]
    script = "cp /in/private.txt /out/copy; ls /same; ! touch /in/x"
    result = local("run", *flags, "--", "sh", "-ec", script, cwd=folder, env={"HOME": folder})
    assert (result.returncode, result.stdout) == (0, "copy\n"), result.stderr
    assert (folder / "a:b/copy").read_text() == "from the host\n"

    port, key = ((state_dir / name).read_text().strip() for name in ("port", "api-key"))
    body = {"templateID": "host", "hostMounts": [host_mount(folder, "ro")]}
    reply = httpx.post(f"http://127.0.0.1:{port}/sandboxes", json=body, headers={"X-API-Key": key}, timeout=60)
    assert reply.status_code == 403


def test_the_state_folder_is_never_shown(local, state_dir):
    script = "ls -A /w/state; touch /w/beside; ! sudo touch /w/state/x; ! sudo mv /w/state /w/other"
    result = local("run", "--mount", f"{state_dir.parent}:/w:rw", "--", "sh", "-ec", script)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert sorted(path.name for path in state_dir.parent.iterdir()) == ["beside", "state"]
    for source in [state_dir, state_dir / "sandboxes"]:
        assert "state folder" in local("create", "--mount", f"{source}:/w").stderr


@pytest.mark.parametrize(
    ("flag", "reason"),
    [(".", "HOST:PATH"), (".:work", "HOST:PATH"), (".:/work:rx", "HOST:PATH"), ("/no/such:/work", "No such file")],
)
def test_a_bad_flag_is_explained(local, flag, reason):
    result = local("create", "--mount", flag)
    assert result.returncode != 0
    assert reason in result.stderr


def test_an_assistants_cells_write_to_the_folder(folder, state_dir):
    with RawClient("--mount", f"{folder}:/work:rw", env={"CUBBY_STATE_DIR": state_dir}) as client:
        client.ok("run_code", code="open('/work/answer', 'w').write('42')")
        assert (folder / "answer").read_text() == "42"
        assert owners(folder) == {ME}
