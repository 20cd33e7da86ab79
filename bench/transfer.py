"""1 GiB up to a sandbox, down from it, and down from a server in it through the port proxy, beside nginx on loopback.

Half of nginx's speed is twice its time. Every file is in the page cache, and no upload is synced.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ROUNDS, LeanClient, compare, judge, peak_resident_bytes, running_server
from harness.client import ENVD_PORT, routing
from support import wait_until
from support.faults import recorded_guest_pid

SIZE = 1 << 30
PIECE = 1 << 20
NGINX = Path(shutil.which("nginx"))
CONFIG = Path(__file__).with_name("nginx.conf").read_text()
HOME = "/home/user"
INNER_PORT = 8000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running_nginx(folder):
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIG.replace("PORT", str(port)))
    with subprocess.Popen([NGINX, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as process:
        try:
            wait_until(lambda: is_listening(port), "nginx to listen")
            yield LeanClient.at(port)
        finally:
            process.kill()


def start_nginx_inside(client, sandbox):
    for name, content in {
        "nginx": NGINX.read_bytes(),
        "nginx.conf": CONFIG.replace("PORT", str(INNER_PORT)).encode(),
    }.items():
        b"".join(client.request("POST", f"/files?path={name}", routing(sandbox, ENVD_PORT), content))
    start = f"chmod +x nginx; ./nginx -e stderr -p {HOME} -c nginx.conf & until [ -s nginx.pid ]; do sleep 0.01; done"
    b"".join(client.run(sandbox, "/usr/bin/timeout", "10", "sh", "-c", start))


def time_upload(client, method, path, headers, source, remove_old):
    """To a new file, since ext4 writes one that replaces another to disk at once."""
    remove_old()
    started = time.perf_counter()
    b"".join(client.request(method, path, headers, source))
    return time.perf_counter() - started


def time_download(client, path, headers):
    started = time.perf_counter()
    assert client.discard(path, headers) == SIZE
    return time.perf_counter() - started


def measure(title, cubby, nginx):
    compare(title, {"Cubby": cubby, "nginx": nginx}, peer="nginx", target=2, rounds=max(ROUNDS // 7, 1))


with (
    tempfile.TemporaryDirectory(prefix="cubby-bench-", dir="/var/tmp") as folder,
    running_nginx(Path(folder)) as nginx,
    open(os.memfd_create("source"), "w+b") as source,
    running_server() as server,
):
    source.writelines([os.urandom(PIECE)] * (SIZE // PIECE))
    client = LeanClient(server)
    with client.sandbox() as sandbox:
        start_nginx_inside(client, sandbox)
        envd, inner, path = routing(sandbox, ENVD_PORT), routing(sandbox, INNER_PORT), f"/files?path={HOME}/large"
        pids = {"server": server.process.pid, "guest": recorded_guest_pid(server, sandbox["sandboxID"])}
        before = {name: peak_resident_bytes(pid) for name, pid in pids.items()}
        measure(
            "1 GiB up",
            lambda: time_upload(
                client, "POST", path, envd, source, lambda: b"".join(client.run(sandbox, "/bin/rm", "-f", "large"))
            ),
            lambda: time_upload(
                nginx, "PUT", "/large", {}, source, lambda: Path(folder, "large").unlink(missing_ok=True)
            ),
        )
        measure("1 GiB down", lambda: time_download(client, path, envd), lambda: time_download(nginx, "/large", {}))
        measure(
            "1 GiB through the port proxy",
            lambda: time_download(client, "/large", inner),
            lambda: time_download(nginx, "/large", {}),
        )
        for name, pid in pids.items():
            judge(f"the {name} grew by", (peak_resident_bytes(pid) - before[name]) / 1e6, "MB", at_most=8)
