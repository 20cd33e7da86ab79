"""Network options in requests and flags, and the host's ports. Nothing here goes beyond loopback."""

import json

import pytest

from support import run_cubby, sites
from support.confinement import output, require
from support.faults import kill_and_wait, monitor_pid
from support.network import ALL_TRAFFIC, evaluate, fetch, last_refusal, only


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    web = sites.Web(tmp_path_factory.mktemp("www"))
    with sites.serving_on_loopback(web) as one, sites.serving_on_loopback(web) as other:
        yield one, other


@pytest.fixture(scope="module")
def offering_server(start_module_server, ports):
    return start_module_server("--network", "none", "--host-port", ports[0])


def host_url(port):
    return f"http://host.cubby.internal:{port}/"


def test_the_detail_shows_the_rules_and_an_update_replaces_them(server):
    box = server.create(network={**only("*.site.example", "11.22.33.0/24"), "allow_public_traffic": False})
    path = f"/sandboxes/{box.sandbox_id}"
    assert server.api.get(path).json()["network"] == {
        "allowOut": ["*.site.example", "11.22.33.0/24"],
        "denyOut": [ALL_TRAFFIC],
        "allowPublicTraffic": False,
    }
    box.update_network({"allow_internet_access": False})
    detail = server.api.get(path).json()
    assert (detail["network"], detail["allowInternetAccess"]) == ({"allowPublicTraffic": False}, False)


@pytest.mark.parametrize(
    ("network", "named"),
    [
        ({"allowOut": ["site.example"]}, "denyOut"),
        ({"allowOut": ["https://site.example/"], "denyOut": [ALL_TRAFFIC]}, "no scheme"),
        ({"allowOut": "site.example"}, "allowOut"),
        ({"denyOut": ["site.example"]}, "site.example"),
        ({"denyOut": ["10.0.0.0/33"]}, "10.0.0.0/33"),
        ({"denyOut": ["11.22.33.44"] * 1001}, "at most 1000"),
        ({"deny_out": [ALL_TRAFFIC]}, "deny_out"),
        ({"rules": {"*": []}}, "*.domain"),
        ({"rules": {"site.example": [{"headers": {"A": "b"}}]}}, "transform"),
        ({"rules": {"site.example": [{"transform": {"headers": {"A": "b\r\nC: d"}}}]}}, "one line"),
        ({"rules": {"site.example": [{"transform": {"headers": {"host": "b"}}}]}}, "cannot set host"),
        ({"rules": {"site.example": [{"transform": {"headers": {"A": "${e2b.identity.tokens.a}"}}}]}}, "placeholder"),
        ({"egressProxy": {"address": "proxy.example:1080"}}, "egressProxy"),
        ({"dnsServers": ["11.22.33.53"]}, "dnsServers"),
        ({"maskRequestHost": "a\r\nX-Forged: 1"}, "maskRequestHost"),
    ],
)
def test_what_cannot_be_honoured_is_refused(server, shared_sandbox, network, named):
    path = f"/sandboxes/{shared_sandbox.sandbox_id}"
    for reply in (
        server.api.post("/sandboxes", json={"templateID": "base", "network": network}),
        server.api.put(f"{path}/network", json=network),
    ):
        assert reply.status_code == 400
        assert named in reply.json()["message"]
    assert server.api.get(path).json()["network"] == {"allowPublicTraffic": True}


def test_an_update_needs_a_running_sandbox(server, sandbox):
    assert server.api.put("/sandboxes/nosuchsandbox/network", json={}).status_code == 404
    sandbox.pause()
    assert server.api.put(f"/sandboxes/{sandbox.sandbox_id}/network", json={}).status_code == 409


@pytest.mark.parametrize(
    "flags",
    [
        ["--network", "host"],
        ["--network", "none", "--allow-out", "site.example"],
        ["--allow-out", "site.example:443"],
        ["--allow-private", "intranet.example"],
        ["--host-port", "65536"],
    ],
)
def test_a_bad_flag_is_named(cubby, state_dir, flags):
    serve = run_cubby("serve", "--listen", "127.0.0.1:0", "--state-dir", state_dir, *flags)
    for result in (serve, cubby("run", *flags, "--", "true")):
        assert result.returncode != 0
        assert flags[0] in result.stderr


def test_host_port_offers_that_port_alone(offering_server, ports):
    box = offering_server.create()
    assert fetch(box, host_url(ports[0]))["address"] == "127.0.0.1"
    assert fetch(box, host_url(ports[1])) is None
    assert f"--host-port {ports[1]}" in last_refusal(offering_server, box)["reason"]

    box.update_network({"allow_internet_access": False})
    assert fetch(box, host_url(ports[0])) is None
    box.update_network(only("host.cubby.internal"))
    assert fetch(box, host_url(ports[0]))


@pytest.mark.parametrize("keep_memory", [True, False])
def test_the_network_works_after_a_pause(offering_server, ports, keep_memory):
    box = offering_server.create()
    offering_server.api.post(f"/sandboxes/{box.sandbox_id}/pause", json={"memory": keep_memory}).raise_for_status()
    box.connect()
    assert fetch(box, host_url(ports[0]))


def test_the_network_works_after_both_the_server_and_the_monitor_were_killed(start_server, ports):
    server = start_server("--host-port", ports[0])
    box = server.create()
    assert evaluate(box, f"held = socket.create_connection(('host.cubby.internal', {ports[0]}))") is None
    monitor = monitor_pid(server)
    server.kill()
    kill_and_wait(monitor)
    server.start()
    assert evaluate(box, "held.recv(1)") == "ConnectionResetError"
    assert fetch(box, host_url(ports[0]))


def test_a_client_opens_no_more_than_the_operator_does(offering_server, ports):
    def curl(*flags, env=offering_server.variables):
        return run_cubby("run", *flags, "--", "curl", "-sf", host_url(ports[0]), env=env)

    assert curl("--network", "none", "--host-port", ports[0]).returncode == 0
    assert curl("--network", "none").returncode != 0
    on_the_socket = {"CUBBY_STATE_DIR": offering_server.state_dir}
    for env in (offering_server.variables, on_the_socket):
        assert f"cubby serve --host-port {ports[1]}" in curl("--host-port", ports[1], env=env).stderr
        assert "cubby serve --allow-private 10.0.0.0/8" in curl("--allow-private", "10.0.0.0/8", env=env).stderr


def test_a_run_that_fails_names_the_hosts_that_were_blocked(offering_server, ports):
    def run(ending):
        return run_cubby(
            "run", "--", "sh", "-c", f"curl -s {host_url(ports[1])}; {ending}", env=offering_server.variables
        )

    assert run("exit 3").stderr == (
        f"cubby: the network policy blocked: host.cubby.internal:{ports[1]} "
        f"(this port of the host is not offered; --host-port {ports[1]} would offer it)\n"
    )
    assert run("true").stderr == ""


def test_a_users_own_server_opens_what_each_client_asks_for_that_client_alone(state_dir, ports):
    def curl(*flags, env=None):
        command = ["curl", "-sf", host_url(ports[0])]
        return run_cubby("run", *flags, "--", *command, env={"CUBBY_STATE_DIR": state_dir, **(env or {})})

    assert json.loads(curl(env={"CUBBY_HOST_PORT": ports[0]}).stdout)
    assert curl().stdout == ""

    over_tcp = {
        "CUBBY_URL": f"http://127.0.0.1:{(state_dir / 'port').read_text().strip()}",
        "CUBBY_API_KEY": (state_dir / "api-key").read_text().strip(),
    }
    assert "does not offer" in curl("--host-port", ports[0], env=over_tcp).stderr


def test_sandboxes_get_the_settings_of_the_server_that_starts_them(start_server):
    def index_of(box):
        return output(box, "grep -o 'mirror[0-9]' /etc/xdg/pip/pip.conf; stat -c '%U %a' /etc/xdg/pip/pip.conf")

    env = {"PIP_INDEX_URL": "http://mirror1.example/simple"}
    server = start_server(env=env)
    running, stopped = server.create(), server.create()
    snapshot = running.create_snapshot().snapshot_id
    stopped.pause(mode="filesystem")
    kill_and_wait(monitor_pid(server))
    assert index_of(server.create()) == "mirror1\nroot 644"

    env["PIP_INDEX_URL"] = "http://mirror2.example/simple"
    server.restart()
    assert index_of(running) == "mirror1\nroot 644"
    for box in [server.create(), server.create(snapshot), stopped.connect()]:
        assert index_of(box) == "mirror2\nroot 644"


@pytest.mark.parametrize("authority", ["the same", "another"])
def test_a_start_on_a_nearly_full_disk_empties_no_settings_file(start_server, tmp_path, authority):
    require("disk limit", "ok")
    env = {}
    server = start_server(env=env)
    box = server.create_with(diskSizeMB=32)
    count = "grep -c BEGIN /etc/ssl/certs/ca-certificates.crt"
    before = int(output(box, count))
    output(box, "cat /dev/zero >full; truncate --size=-100K full; sync full")
    box.pause(mode="filesystem")
    if authority == "another":
        env["NODE_EXTRA_CA_CERTS"] = sites.Authority(tmp_path, ["site.example"]).certificate
        server.restart()
    assert int(output(box.connect(), count)) >= before > 0
