"""TLS, and the URLs that the server gives out when it is reached by another name or port."""

import contextlib
import json
import signal
import socket
import ssl
import subprocess
import sys

import pytest
from e2b_code_interpreter import Sandbox

from support import environment, run_cubby, wait_until

SERVE_HOME = "echo hello > index.html; exec python3 -m http.server 8000"


def curl(url, *flags):
    """curl resolves every name under .localhost to loopback by itself."""
    return subprocess.run(
        ["curl", "-fsS", *map(str, flags), url], capture_output=True, text=True, env=environment()
    ).stdout


def check_every_url(sandbox, scheme, *curl_flags):
    sandbox.commands.run(SERVE_HOME, background=True, timeout=0)
    wait_until(lambda: curl(f"{scheme}://{sandbox.get_host(8000)}/", *curl_flags) == "hello\n", interval=0.1)
    assert curl(sandbox.download_url("index.html"), *curl_flags) == "hello\n"
    assert sandbox.run_code("6 * 7").text == "42"


@pytest.fixture
def front_port():
    """A port that nobody else is given, and that a program which sets SO_REUSEADDR can listen on."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def in_front(port, *command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(lambda: curl(f"http://localhost:{port}/health"), interval=0.05)
            yield
        finally:
            process.kill()


def sandbox_through(url, server):
    return Sandbox.create(api_url=url, sandbox_url=url, api_key=server.key)


def test_everything_passes_through_one_forwarded_port(server, front_port):
    listen = f"TCP-LISTEN:{front_port},bind=127.0.0.1,reuseaddr,fork"
    with (
        in_front(front_port, "socat", listen, f"TCP:127.0.0.1:{server.port}"),
        sandbox_through(f"http://127.0.0.1:{front_port}", server) as sandbox,
    ):
        assert sandbox.get_host(8000) == f"8000-{sandbox.sandbox_id}.localhost:{front_port}"
        check_every_url(sandbox, "http")


@pytest.mark.once
def test_everything_passes_through_caddy(start_server, front_port, tmp_path):
    url = f"http://localhost:{front_port}"
    server = start_server("--public-url", f"{url}/", "--domain", "boxes.localhost")
    proxy = f"reverse_proxy 127.0.0.1:{server.port} {{\nbuffer_requests\n}}"
    site = f"http://:{front_port} {{\nbind 127.0.0.1\n{proxy}\n}}\n"
    (tmp_path / "Caddyfile").write_text("{\nadmin off\n}\n" + site)
    private = environment(dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], tmp_path))
    with in_front(front_port, "caddy", "run", cwd=tmp_path, env=private), sandbox_through(url, server) as sandbox:
        direct = server.api.get(f"/sandboxes/{sandbox.sandbox_id}").json()
        assert (direct["publicURL"], direct["domain"]) == (url, f"boxes.localhost:{front_port}")
        check_every_url(sandbox, "http")

        waiting = sandbox.commands.run("echo first; cat", background=True, stdin=True)
        assert next(iter(waiting))[0] == "first\n", "output is streamed, not held until the end"


def test_the_current_sdk_works_over_tls_with_what_env_prints(start_server):
    server = start_server("--tls")
    variables = json.loads(run_cubby("env", "--json", "--state-dir", server.state_dir).stdout)
    assert variables["E2B_API_URL"] == f"https://127.0.0.1:{server.port}"

    program = f"""
from e2b_code_interpreter import Sandbox
sandbox = Sandbox.create()
sandbox.commands.run({SERVE_HOME!r}, background=True, timeout=0)
print(sandbox.run_code("6 * 7").text, sandbox.get_host(8000))
"""
    answer, host = subprocess.check_output(
        [sys.executable, "-c", program], env=environment(variables), text=True
    ).split()
    assert answer == "42"
    assert host.endswith(f".cubby.localhost:{server.port}")
    wait_until(lambda: curl(f"https://{host}/", "--cacert", server.state_dir / "ca.crt") == "hello\n", interval=0.1)
    assert curl(f"{server.url}/health") == "", "the port speaks nothing but TLS"


def presented_certificate(port, authority):
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with (
        socket.create_connection(("127.0.0.1", port)) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as secure,
    ):
        return secure.getpeercert()["serialNumber"]


def test_the_authority_outlasts_a_restart(start_server):
    server = start_server("--tls")
    authority = (server.state_dir / "ca.crt").read_text()
    server.restart()
    assert (server.state_dir / "ca.crt").read_text() == authority
    assert presented_certificate(server.port, server.state_dir / "ca.crt")


def test_sighup_reloads_the_operators_certificate(start_server, tmp_path):
    chain, key, trusted = tmp_path / "chain.pem", tmp_path / "key.pem", tmp_path / "trusted.pem"

    def issue(serial):
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        extensions = ["-addext", "subjectAltName=DNS:localhost", "-set_serial", serial]
        subprocess.run([*request.split(), *extensions, "-out", chain, "-keyout", key], check=True, capture_output=True)
        trusted.write_text(chain.read_text())

    issue("1")
    server = start_server("--tls-cert", chain, "--tls-key", key)
    assert presented_certificate(server.port, trusted) == "01"

    issue("2")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded the certificate" in server.log())
    assert presented_certificate(server.port, trusted) == "02"

    key.write_text("half written")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "keeping the certificate in use" in server.log())
    assert presented_certificate(server.port, trusted) == "02"
