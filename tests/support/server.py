"""A real `cubby serve` on a loopback port and a state folder of its own."""

import contextlib
import functools
import secrets
import signal
import socket
import subprocess

import httpx

from .host import CUBBY, environment
from .scratch import Scratch
from .waiting import PATIENCE, wait_until


class Server:
    def __init__(self, *flags, env=None, prefix=()):
        """`env` holds changes to the server's environment. `prefix` is a command that execs it, such as nsenter."""
        self.program = CUBBY
        self.flags = flags
        self.key = "e2b_" + secrets.token_hex(20)
        self.port = 0
        self.process = None
        self._changes = env
        self.prefix = prefix
        self._scratch = Scratch()
        self._port_holder = socket.socket()
        self._sandbox_ids = []
        self.state_dir = self._scratch.state_dir

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def variables(self):
        """The variables that point the E2B SDKs and Cubby's own commands at this server."""
        urls = dict.fromkeys(["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL", "CUBBY_URL"], self.url)
        return {**urls, "E2B_API_KEY": self.key, "CUBBY_API_KEY": self.key}

    @property
    def env(self):
        """A whole environment for a client of this server."""
        return environment(self.variables)

    @property
    def options(self):
        """The same as keyword arguments of the SDK: `Sandbox.connect(id, **server.options)`."""
        return {"api_url": self.url, "sandbox_url": self.url, "api_key": self.key}

    @functools.cached_property
    def api(self):
        """An HTTP client with the key. It keeps no connection, so a restart cannot leave it a dead one."""
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        return httpx.Client(
            base_url=self.url, headers={"X-API-Key": self.key}, timeout=60 * PATIENCE, limits=limits, verify=False
        )

    def add_key(self, name, **quota):
        """Makes a tenant's key."""
        return self.api.post("/v1/keys", json={"name": name, "quota": quota}).raise_for_status().json()["key"]

    def add_owner(self, name, **quota):
        """The same, as the headers that carry it."""
        return {"X-API-Key": self.add_key(name, **quota)}

    def log(self):
        return self._scratch.log()

    def create(self, *args, **options):
        """A sandbox of the stock code-interpreter SDK, which is killed when the test ends."""
        from e2b_code_interpreter import Sandbox  # takes a second, which tests of the bare protocol are spared

        sandbox = Sandbox.create(*args, **{**self.options, **options})
        self._sandbox_ids.append(sandbox.sandbox_id)
        return sandbox

    def create_with(self, **fields):
        """The same from a request's own fields, such as limits, for which the SDK has no options."""
        from e2b_code_interpreter import Sandbox

        reply = self.api.post("/v2/sandboxes", json={"templateID": "code-interpreter-v1", **fields})
        self._sandbox_ids.append(reply.raise_for_status().json()["sandboxID"])
        return Sandbox.connect(reply.json()["sandboxID"], **self.options)

    @contextlib.contextmanager
    def killing_new_sandboxes(self):
        """On leaving, kills the sandboxes that create() made meanwhile."""
        count = len(self._sandbox_ids)
        try:
            yield
        finally:
            while len(self._sandbox_ids) > count:
                reply = self.api.delete(f"/sandboxes/{self._sandbox_ids.pop()}")
                assert reply.status_code in (204, 404), reply.text

    def start(self):
        """Starts the server, on the port that it had before, and waits until it is ready."""
        port_file = self.state_dir / "port"
        port_file.unlink(missing_ok=True)
        command = [
            self.program,
            "serve",
            "--listen",
            f"127.0.0.1:{self.port}",
            "--state-dir",
            self.state_dir,
            *self.flags,
        ]
        env = environment({"CUBBY_URL": None, "CUBBY_API_KEY": self.key}, self._changes)
        with self._scratch.output.open("ab") as output:
            self.process = subprocess.Popen(
                [*map(str, self.prefix), *map(str, command)],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

        def announced_port():
            assert self.process.poll() is None, f"the server ended with {self.process.returncode}:\n{self.log()}"
            return port_file.exists() and port_file.read_text().strip()

        self.port = int(wait_until(announced_port, "the server to start", interval=0.005))
        return self

    def stop(self, how=signal.SIGTERM):
        """Ends the server alone, leaving its sandboxes and monitor. Returns its exit status."""
        self.process.send_signal(how)
        status = self.process.wait(60 * PATIENCE)
        self.process = None
        self._hold_port()
        return status

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self, *flags):
        """Stops the server if it runs, and starts it again, with other flags if any are given."""
        if self.process:
            self.stop()
        self.flags = flags or self.flags
        return self.start()

    def close(self):
        """Ends the server, its sandboxes and its monitor. Fails if the server crashed or a sanitizer spoke."""
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._scratch.close)
            cleanup.callback(self._port_holder.close)
            if self.process:
                cleanup.callback(self.process.kill)
                self._scratch.stop_everything()
                status = self.process.wait(60 * PATIENCE)
                crashed = -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGPIPE)
                assert not crashed, f"the server died of signal {-status}:\n{self.log()[-8000:]}"

    def _hold_port(self):
        """A socket that is bound but not listening keeps the port from being given out, yet lets the server in."""
        if not self._port_holder.getsockname()[1]:
            self._port_holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with contextlib.suppress(OSError):  # a dying child of the server has it, which keeps it as well
                self._port_holder.bind(("127.0.0.1", self.port))
