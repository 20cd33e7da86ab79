"""What a sandbox has, what it cannot see or do, and that it leaves nothing behind."""

import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BUILD, CUBBY, IS_ROOT, SANITIZED, wait_until
from support.confinement import attempt, cgroups_of, copy_programs, loop_devices_of, output, python
from support.envd import envd_client
from support.faults import guest_pid, kill_and_wait, monitor_pid, status_field

needs_root = pytest.mark.skipif(not IS_ROOT, reason="stages a host in a mount namespace, which takes root")


def with_mounts(*pairs):
    """A prefix under which a command, and nothing else, sees each (source, target) bound."""
    script = 'while [ "$1" != -- ]; do mount --bind "$1" "$2" || exit; shift 2; done; shift; exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "-", *(str(path) for pair in pairs for path in pair), "--"]


def test_the_host_template_has_a_user_and_the_hosts_tools(shared_sandbox):
    script = 'id -un; echo ~; pwd; sudo id -u; hostname; echo 1 2 | awk "{print \\$2}"; getent hosts cubby | wc -l'
    assert output(shared_sandbox, script).split() == ["user", "/home/user", "/home/user", "0", "cubby", "2", "1"]
    assert output(shared_sandbox, 'python -c "import numpy; print(numpy.linalg.det(numpy.eye(2)))"') == "1.0"


def test_what_is_writable_is_private(server, shared_sandbox):
    name = f"probe-{uuid.uuid4().hex}"
    folders = ["/home/user", "/tmp", "/var/tmp", "/dev/shm", "/usr/local/bin", "/usr/local/lib/node_modules"]
    paths = [f"{folder}/{name}" for folder in [*folders, "/etc", "/opt", ""]]
    shared_sandbox.commands.run(f"touch {' '.join(paths[: len(folders)])} && sudo touch {' '.join(paths)}")

    assert [path for path in paths if os.path.lexists(path)] == []
    assert attempt(server.create(), f"ls {' '.join(paths)}").stdout == ""


@pytest.mark.parametrize(
    "path", ["/usr/bin/new", "/usr/bin/env", "/proc/sys/kernel/hostname", "/sys/new", "/sys/devices/system/cpu/online"]
)
def test_even_root_cannot_write_to_what_is_the_hosts(shared_sandbox, path):
    refusal = attempt(shared_sandbox, f": >> {path}", user="root").stderr
    assert "Read-only file system" in refusal or "Permission denied" in refusal


@pytest.mark.vm
def test_a_sandbox_has_namespaces_and_ids_of_its_own(sandbox):
    guest = Path(f"/proc/{guest_pid(sandbox)}")
    kinds = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"]
    inside = output(sandbox, "readlink " + " ".join(f"/proc/self/ns/{kind}" for kind in kinds)).split()

    assert len(inside) == len(kinds)
    assert set(inside).isdisjoint(os.readlink(f"/proc/self/ns/{kind}") for kind in kinds)
    assert min(map(int, status_field(guest, "Uid") + status_field(guest, "Gid"))) > 65535
    assert status_field(guest, "Groups") == []
    assert (status_field(guest, "Seccomp"), status_field(guest, "NoNewPrivs")) == (["2"], ["0"])
    # CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP, SYS_CHROOT and SETFCAP
    assert status_field(guest, "CapBnd") == ["00000000800401fb"]


def test_nothing_of_the_host_shows(start_server):
    secret = uuid.uuid4().hex
    server = start_server(env={"HOST_SECRET": secret})
    sandbox, neighbour = server.create(), server.create()

    def see(command):
        return attempt(sandbox, command, user="root").stdout

    assert secret not in see("env; cat /proc/*/environ /proc/*/cmdline")
    assert see("ls -A /home /root /mnt /opt /srv /tmp").split() == [
        "/home:",
        "user",
        "/mnt:",
        "/opt:",
        "/root:",
        "/srv:",
        "/tmp:",
    ]
    assert set(see("cat /proc/[0-9]*/comm").split()) <= {"cubby-guest", "cubby-keeper", "bash", "cat"}
    assert see("tr -d '\\0' </proc/$PPID/cmdline") == "cubby-keeper"
    assert see("ls /proc/self/fd").split() == ["0", "1", "2", "3"]
    assert see("tail -n +3 /proc/net/dev | cut -d: -f1").split()[0] == "lo"
    assert "eth" not in see("cat /proc/net/dev")
    assert (
        see("cat /proc/{cmdline,kallsyms,keys,partitions,timer_list}; find /proc/fs /sys/block /sys/class -mindepth 1")
        == ""
    )
    assert see("for path in /dev/*; do [[ ! -L $path && ( -b $path || -c $path ) ]] && echo $path; done").split() == [
        f"/dev/{name}" for name in ["full", "null", "random", "tty", "urandom", "zero"]
    ]
    described = see("cat /proc/self/mountinfo /proc/self/cgroup; ls -l /proc/1/exe /proc/1/fd")
    assert "overlay" in described
    assert [text for text in [str(server.state_dir), str(BUILD), neighbour.sandbox_id] if text in described] == []


def test_a_neighbour_shares_no_port_socket_process_or_ipc(server, shared_sandbox):
    holder = """
import os, socket, time
port, name = socket.create_server(("", 7000)), socket.socket(socket.AF_UNIX)
name.bind("\\0held"), name.listen(), os.system("ipcmk -M 1 -Q; touch ready"), time.sleep(600)
"""
    neighbour = server.create()
    neighbour.commands.run(python(holder), background=True, timeout=0).disconnect()
    wait_until(lambda: neighbour.files.exists("ready"))
    script = "grep -c :1B58 /proc/net/tcp; grep -c @held /proc/net/unix; ipcs | grep -c ^0x; pgrep -c python3; :"

    assert output(neighbour, script, user="root").split() == ["1", "1", "2", "1"]
    assert output(shared_sandbox, script, user="root").split() == ["0"] * 4


LEAVE_ROOT = """
import os, sys
outside = os.open("/", os.O_RDONLY)
os.chroot("/tmp"), os.fchdir(outside), os.chdir("../" * 50), os.chroot(".")
print([path for path in sys.argv[1:] if os.path.exists(path)], os.path.exists("/home/user"))
"""


def test_no_way_leads_to_the_hosts_files_or_the_state_folder(server, shared_sandbox):
    paths = [
        f"{way}{server.state_dir}"
        for way in ["", "/proc/1/root", "/proc/1/cwd/..", "/usr/..", "/sys/fs/cgroup/../../.."]
    ]
    assert output(shared_sandbox, f"{python(LEAVE_ROOT)} {' '.join(paths)}", user="root") == "[] True"

    shared_sandbox.commands.run(f"ln -s {server.state_dir}/server/cubby.db ~/link")
    with envd_client(server, shared_sandbox) as envd:
        for path in ["/home/user/link", f"/../../..{server.state_dir}/server/cubby.db"]:
            assert envd.get("/files", params={"path": path}).status_code == 404


def test_root_can_neither_make_a_device_nor_change_the_hosts(shared_sandbox):
    for command in ["mknod /tmp/zero c 1 5", "mknod /dev/zero2 c 1 5", "chmod 666 /dev/null", "chown 0 /dev/null"]:
        refusal = attempt(shared_sandbox, command, user="root").stderr
        assert "not permitted" in refusal or "Read-only" in refusal, command


def test_a_command_has_no_terminal_of_the_hosts(shared_sandbox):
    assert "No such device or address" in attempt(shared_sandbox, ": > /dev/tty", user="root").stderr
    assert output(shared_sandbox, "ls /dev/pts") == "ptmx"


@pytest.mark.skipif(not shutil.which("readelf"), reason="readelf is not installed")
@pytest.mark.parametrize("name", ["cubby", "libexec/cubby-monitor", "libexec/cubby-guest"])
def test_the_programs_are_hardened(name):
    command = ["readelf", "--wide", "--program-headers", "--dynamic", "--symbols", BUILD / name]
    described = subprocess.run(command, capture_output=True, text=True, check=True, env={"LC_ALL": "C"}).stdout
    patterns = [r"FLAGS_1\).* NOW .*PIE", "GNU_RELRO", r"GNU_STACK .* RW  ", "__stack_chk_fail"]
    patterns += [] if SANITIZED else [r"__\w+printf_chk"]
    assert [pattern for pattern in patterns if not re.search(pattern, described)] == []


def test_the_hosts_abstract_sockets_are_out_of_reach(shared_sandbox):
    name = f"cubby-test-{uuid.uuid4().hex}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{name}")
        listener.listen()
        result = attempt(shared_sandbox, python(f"import socket; socket.socket(socket.AF_UNIX).connect('\\0{name}')"))
    assert "ConnectionRefusedError" in result.stderr


CALLS = """
import ctypes, errno, json, sys
libc, seccomp = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
for name, *arguments in json.loads(sys.argv[1]):
    number = seccomp.seccomp_syscall_resolve_name(name.encode())
    result = libc.syscall(*map(ctypes.c_long, [number, *arguments, *[0] * (6 - len(arguments))]))
    print(errno.errorcode[ctypes.get_errno()] if result < 0 else "allowed")
"""
CLONE_NEWUSER, CLONE_NEWNS, CLONE_FS, TIOCSTI, HIGH_BIT = 0x10000000, 0x20000, 0x200, 0x5412, 1 << 32


def test_dangerous_system_calls_are_refused(shared_sandbox):
    """Without the filter, each would succeed harmlessly or fail with another error."""
    expected = {
        ("unshare", CLONE_NEWUSER): "EPERM",
        ("unshare", CLONE_FS): "allowed",
        ("clone", CLONE_NEWUSER | CLONE_FS): "EPERM",
        ("setns", -1): "EPERM",
        ("mount",): "EPERM",
        ("keyctl", -1): "EPERM",
        ("add_key",): "EPERM",
        ("request_key",): "EPERM",
        ("fsopen",): "EPERM",
        ("open_tree", -1): "EPERM",
        ("umount2",): "EPERM",
        ("pivot_root",): "EPERM",
        ("open_by_handle_at", -1): "EPERM",
        ("bpf", -1): "EPERM",
        ("perf_event_open",): "EPERM",
        ("io_uring_setup",): "ENOSYS",
        ("userfaultfd", -1): "ENOSYS",
        ("ioctl", -1, TIOCSTI): "EPERM",
        ("ioctl", -1, TIOCSTI | HIGH_BIT): "EPERM",
        ("ioctl", -1, TIOCSTI + 1): "EBADF",
        ("socket", socket.AF_VSOCK, socket.SOCK_STREAM): "EAFNOSUPPORT",
        ("socket", socket.AF_ALG, socket.SOCK_SEQPACKET): "EAFNOSUPPORT",
        ("socket", socket.AF_NETLINK, socket.SOCK_RAW, 12): "EPROTONOSUPPORT",
        ("socket", socket.AF_NETLINK | HIGH_BIT, socket.SOCK_RAW, 12): "EAFNOSUPPORT",
        ("socket", socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE): "allowed",
    }
    results = output(shared_sandbox, f"{python(CALLS)} '{json.dumps(list(expected))}'", user="root").split()
    assert dict(zip(expected, results, strict=True)) == expected


CLONE3 = """
import ctypes, errno, os, signal, sys
libc = ctypes.CDLL(None, use_errno=True)
for flags in map(int, sys.argv[1:]):
    result = libc.syscall(435, (ctypes.c_uint64 * 8)(flags, 0, 0, 0, signal.SIGCHLD), 64)
    result or os._exit(0)
    print(errno.errorcode[ctypes.get_errno()] if result < 0 else "allowed", flush=True)
"""


@pytest.mark.vm
def test_clone3_makes_no_namespace_though_no_filter_can_read_its_flags(shared_sandbox):
    raise_limit = attempt(shared_sandbox, "echo 9 > /proc/sys/user/max_user_namespaces", user="root")
    results = output(shared_sandbox, f"{python(CLONE3)} 0 {CLONE_NEWUSER} {CLONE_NEWNS}", user="root").split()
    assert (raise_limit.exit_code, results) == (1, ["allowed", "ENOSPC", "EPERM"])


def test_root_has_no_power_over_the_network_but_anyone_may_bind_low_ports(shared_sandbox):
    assert "not permitted" in attempt(shared_sandbox, "ip link set lo mtu 1500", user="root").stderr
    shared_sandbox.commands.run(python("import socket; socket.create_server(('', 80))"))


def test_set_user_id_programs_work(shared_sandbox):
    shared_sandbox.commands.run("sudo install -m 4755 /usr/bin/id /opt/id")
    assert output(shared_sandbox, "/opt/id -u") == "0"


def test_each_start_has_a_boot_id_of_its_own(server, sandbox):
    path = "/proc/sys/kernel/random/boot_id"
    first = output(sandbox, f"cat {path}")
    server.api.post(f"/sandboxes/{sandbox.sandbox_id}/pause", json={"memory": False}).raise_for_status()
    sandbox.connect()
    ids = [first, output(sandbox, f"cat {path}"), Path(path).read_text().strip()]
    assert len({uuid.UUID(each) for each in ids}) == 3


@needs_root
@pytest.mark.parametrize("folder", ["/usr/src", "/usr/local"])
def test_usr_shows_only_what_any_user_may_read(start_server, tmp_path, folder):
    for path, mode in [("open", 0o644), ("closed", 0o640), ("share/inside", 0o644)]:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(path)
        (tmp_path / path).chmod(mode)
    (tmp_path / "share").chmod(0o750)
    tmp_path.chmod(0o755)
    sandbox = start_server(prefix=with_mounts((tmp_path, folder))).create()

    script = f"cd {folder}; chmod 644 closed; mv closed moved; cat open closed moved share/inside"
    assert attempt(sandbox, script, user="root").stdout == "open"


@needs_root
def test_the_host_template_follows_the_hosts_packages(start_server, tmp_path):
    alternatives = shutil.copytree("/etc/alternatives", tmp_path / "alternatives", symlinks=True)
    server = start_server(prefix=with_mounts((alternatives, "/etc/alternatives")))
    before = server.create()
    (alternatives / "newly-installed").symlink_to("/usr/bin/echo")
    (alternatives / "private").touch(0o600)
    after = server.create()

    assert (
        output(after, "/etc/alternatives/newly-installed yes; ls /etc/alternatives | grep -cx private || :") == "yes\n0"
    )
    assert output(before, "echo still | awk 1") == "still"
    before.kill()
    wait_until(lambda: len(list((server.state_dir / "layers").iterdir())) == 1, "the old layer to go")


HOSTILE_TREE = """
import os, sys
os.chdir("/tmp")
os.symlink(sys.argv[1], "folder"), os.symlink(sys.argv[1] + "/kept", "file"), os.mkfifo("fifo")
for _ in range(1500):
    os.mkdir("deep"), os.chdir("deep")
open(b"\\xff\\n", "w").close(), os.chmod(".", 0)
"""


@pytest.mark.vm
@pytest.mark.parametrize("paused", [False, True])
def test_killing_a_sandbox_leaves_nothing(start_server, tmp_path, paused):
    (tmp_path / "kept").touch()
    server = start_server()
    sandbox = server.create()
    guest = os.pidfd_open(guest_pid(sandbox))
    output(sandbox, f"{python(HOSTILE_TREE)} {tmp_path}; setsid sleep 1000 >/dev/null 2>&1 &", user="root")
    if paused:
        sandbox.pause()
    sandbox.kill()

    # The first process of a PID namespace ends last.
    assert select.select([guest], [], [], 0)[0] == [guest]
    os.close(guest)
    wait_until(lambda: not list((server.state_dir / "sandboxes").iterdir()), "its folder to go")
    assert cgroups_of(sandbox.sandbox_id) == []
    assert str(server.state_dir) not in Path("/proc/self/mountinfo").read_text()
    wait_until(lambda: not any((server.state_dir / "monitor/trash").iterdir()), "the trash to be emptied")
    wait_until(lambda: not loop_devices_of(server.state_dir), "the loop device to be freed")
    assert (tmp_path / "kept").exists()


@pytest.mark.parametrize("end_monitor", [None, signal.SIGTERM, signal.SIGKILL])
def test_sandboxes_that_are_killed_together_leave_nothing(start_server, end_monitor):
    """They start at once too. The monitor may end between the kills and their burial."""
    server = start_server("--no-pool")
    with ThreadPoolExecutor(6) as threads:
        sandboxes = list(threads.map(lambda _: server.create(), range(6)))
        assert {output(sandbox, "echo here >mine; cat mine") for sandbox in sandboxes} == {"here"}
        monitor = monitor_pid(server)
        assert all(threads.map(lambda sandbox: sandbox.kill(), sandboxes))
    if end_monitor:
        os.kill(monitor, end_monitor)
        server.restart()
    wait_until(lambda: not list((server.state_dir / "sandboxes").iterdir()), "their folders to go")
    assert not any(cgroups_of(sandbox.sandbox_id) for sandbox in sandboxes)
    wait_until(lambda: not loop_devices_of(server.state_dir), "the loop devices to be freed")


def test_the_monitor_stays_for_its_sandboxes_and_no_longer(start_server):
    server = start_server()
    sandbox = server.create()
    guest, monitor = guest_pid(sandbox), monitor_pid(server)
    server.restart()
    assert monitor_pid(server) == monitor

    ended = os.pidfd_open(monitor)
    server.stop()
    kill_and_wait(guest)
    wait_until(lambda: select.select([ended], [], [], 0)[0], "the monitor to exit")
    os.close(ended)
    assert cgroups_of(sandbox.sandbox_id) == []
    assert list((server.state_dir / "layers").iterdir()) == []


def test_an_upgrade_replaces_the_monitor_and_keeps_the_sandboxes(start_server, state_dir):
    server = start_server()
    sandbox = server.create()
    sleeper = sandbox.commands.run("sleep 1000", background=True, timeout=0)
    sleeper.disconnect()
    old_monitor = monitor_pid(server)
    server.program = copy_programs(state_dir.parent)
    server.restart()

    assert [process.pid for process in sandbox.commands.list()] == [sleeper.pid]
    assert monitor_pid(server) != old_monitor
    sandbox.pause()
    assert output(sandbox.connect(), "sudo echo works") == "works"
    server.program = CUBBY
    server.restart()


@needs_root
def test_the_monitor_refuses_other_users(server, sandbox):
    client = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('socket'); print(s.recv(999))"
    result = subprocess.run(
        ["/usr/bin/python3", "-c", client], cwd=server.state_dir / "monitor", user=54321, capture_output=True, text=True
    )
    assert "serves only its own server" in result.stdout, result.stderr


# Stands in for AppArmor, which lets a namespace be made and then refuses to bring its loopback up.
REFUSE_NETLINK = """
import ctypes, errno, os, socket, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, FAIL, NO_NEW_PRIVS, EQUAL = 0x7FFF0000, 0x50000, 3, 4
context = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
family = (ctypes.c_uint64 * 3)(EQUAL << 32, socket.AF_NETLINK, 0)
call = seccomp.seccomp_syscall_resolve_name(b"socket")
assert seccomp.seccomp_attr_set(context, NO_NEW_PRIVS, 0) == 0
assert seccomp.seccomp_rule_add_array(context, FAIL | errno.EPERM, call, 1, family) == 0
assert seccomp.seccomp_load(context) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.mark.skipif(not IS_ROOT, reason="the stand-in's filter would keep newuidmap from working")
def test_a_refusal_by_apparmor_is_explained_and_nothing_runs(start_server):
    server = start_server(prefix=[sys.executable, "-c", REFUSE_NETLINK])
    reply = server.api.post("/sandboxes", json={"templateID": "host"})

    assert reply.status_code == 503
    assert all(part in reply.json()["message"] for part in ["loopback", "AppArmor", "scripts/setup"]), reply.text
    assert list((server.state_dir / "sandboxes").iterdir()) == []
