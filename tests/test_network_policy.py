"""Where sandboxes may connect. The server and all that it reaches are in network namespaces of this module's own."""

import json
import subprocess

import pytest

from support import IS_ROOT, run_cubby, wait_until
from support import internet as net
from support.network import ALL_TRAFFIC, evaluate, fetch, last_refusal, only, run, traffic

pytestmark = pytest.mark.skipif(not IS_ROOT, reason="the pretend internet needs root, to make network namespaces")

RESET = "ConnectionResetError"


@pytest.fixture(scope="module")
def host(internet):
    with internet.server() as made:
        yield made.start()


@pytest.fixture(scope="module")
def open_box(host):
    return host.create(timeout=1800)


@pytest.fixture(scope="module")
def named_box(host):
    return host.create(timeout=1800, network=only("site.example", "*.site.example", "intranet.example"))


def exchange(name, port, data):
    """Code that connects, sends, and ends with the first answer."""
    return f"s = socket.create_connection(({name!r}, {port})); s.sendall({data!r}); s.recv(1000)"


def test_curl_git_and_fetch_work_with_no_settings(internet, open_box):
    work = internet.folder / "project"
    work.mkdir()
    (work / "README").write_text("cloned")
    identity = "-c user.name=Test -c user.email=test@site.example"
    script = f"git init -q && git add . && git {identity} commit -qm First && git clone -q --bare . ../www/project.git"
    subprocess.run(f"{script} && git -C ../www/project.git update-server-info", shell=True, cwd=work, check=True)

    assert fetch(open_box, "http://site.example/") == {"host": "site.example", "address": net.SITE}
    assert fetch(open_box, "https://other.example/") == {"host": "other.example", "address": net.OTHER_SITE}
    assert run(open_box, "git clone -q https://site.example/project.git && cat project/README") == "cloned"
    script = "fetch('https://site.example/').then(r => r.json()).then(r => console.log(r.address))"
    assert run(open_box, f'node -e "{script}"') == net.SITE


def test_public_addresses_are_reached_in_both_families(open_box):
    assert fetch(open_box, f"http://{net.SITE}/")["address"] == net.SITE
    assert fetch(open_box, f"http://[{net.SITE_V6}]/")["address"] == net.SITE_V6
    assert fetch(open_box, "http://six.example/")["address"] == net.SITE_V6


def test_names_resolve_as_they_do_on_the_host(open_box):
    assert evaluate(open_box, "socket.gethostbyname('SITE.example')") == net.SITE
    assert evaluate(open_box, "socket.gethostbyname('missing.example')") == "gaierror"
    assert run(open_box, "RES_OPTIONS=use-vc getent ahostsv4 other.example").split()[0] == net.OTHER_SITE
    # Node asks for other records by itself, here of a server that it chose.
    script = f"dns.setServers(['{net.OTHER_SITE}']); dns.resolveTxt('site.example', (e, r) => console.log(r[0][0]))"
    assert run(open_box, f'node -e "{script}"') == "site.example"


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (net.INTRANET, "private"),
        (f"[{net.INTRANET_V6}]", "private"),
        (f"[::ffff:{net.INTRANET}]", "private"),
        (f"[64:ff9b::{net.INTRANET}]", "private"),
        ("[2002:a09:50::1]", "private"),
        ("0x0a090050", "private"),
        ("intranet.example", "private"),
        ("mapped.example", "private"),
        (net.HOST_PRIVATE, "private"),
        (net.HOST, "host's own"),
        (f"[{net.HOST_V6}]", "host's own"),
        ("self.example", "host's own"),
        ("loopback.example", "loopback"),
        ("host.cubby.internal", "not offered"),
    ],
)
def test_only_public_addresses_are_reached_by_default(internet, host, open_box, target, reason):
    before = len(internet.web.requests), len(traffic(host, open_box, verdict="denied"))
    assert fetch(open_box, f"http://{target}/") is None
    assert (len(internet.web.requests), len(traffic(host, open_box, verdict="denied")) - 1) == before
    assert reason in last_refusal(host, open_box)["reason"]
    assert not internet.home.requests


def test_the_server_and_other_sandboxes_are_out_of_reach(host, open_box, named_box):
    assert evaluate(named_box, "listener = socket.create_server(('', 8123))") is None
    for name, port in [("host.cubby.internal", host.port), ("loopback.example", host.port)]:
        assert evaluate(open_box, exchange(name, port, b"GET /health HTTP/1.0\r\n\r\n")) == RESET
    for address in ("127.0.0.1", "240.0.0.2"):
        assert evaluate(open_box, exchange(address, 8123, b"")) == "ConnectionRefusedError"


def test_of_a_names_addresses_only_the_public_ones_are_dialled(open_box):
    assert fetch(open_box, "http://mixed.example/")["address"] == net.SITE


def test_other_udp_fails_at_once(open_box):
    send = f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('{net.SITE}', 123))"
    assert evaluate(open_box, send) == "PermissionError"


def test_no_internet_access_means_no_connection_and_no_lookup(internet, host):
    box = host.create(allow_internet_access=False)
    assert fetch(box, f"http://{net.SITE}/") is None
    assert fetch(box, f"http://[{net.SITE_V6}]/") is None
    assert fetch(box, "http://secret-1.site.example/") is None
    assert "secret-1.site.example" not in internet.names.asked
    assert [(each["host"], each.get("port")) for each in traffic(host, box, verdict="denied")] == [
        (net.SITE, "80"),
        (net.SITE_V6, "80"),
        ("secret-1.site.example", None),
    ]


def test_deny_out_blocks_a_range_and_allow_out_beats_it(host):
    box = host.create(network={"deny_out": ["11.22.33.0/24"], "allow_out": [net.OTHER_SITE]})
    assert fetch(box, "http://site.example/") is None
    assert "denyOut" in last_refusal(host, box)["reason"]
    assert fetch(box, f"http://[64:ff9b::{net.SITE}]/") is None
    assert "denyOut" in last_refusal(host, box)["reason"]
    assert fetch(box, "http://other.example/")
    assert fetch(box, "http://six.example/")


def test_a_domain_rule_allows_its_names_and_no_others(internet, host, named_box):
    assert fetch(named_box, "https://site.example/")
    assert fetch(named_box, "http://www.site.example/")
    assert fetch(named_box, f"http://{net.SITE}/") is None
    for name in ("secret-2.example", "evilsite.example", "site.example.secret-2.example"):
        assert fetch(named_box, f"http://{name}/") is None
        assert last_refusal(host, named_box)["host"] == name
        assert name not in internet.names.asked


def test_a_domain_rule_does_not_open_a_private_address(host, named_box):
    assert fetch(named_box, "http://intranet.example/") is None
    assert f"--allow-private {net.INTRANET}" in last_refusal(host, named_box)["reason"]


def test_a_domain_rule_holds_for_any_protocol(named_box):
    assert evaluate(named_box, exchange("site.example", net.ECHO_PORT, b"ping")) == "b'ping'"
    assert evaluate(named_box, exchange("site.example", net.ECHO_PORT, b"\x16\x00")) == r"b'\x16\x00'"
    assert evaluate(named_box, exchange("site.example", net.GREETING_PORT, b"")) == r"b'220 hello\r\n'"
    assert evaluate(named_box, exchange("other.example", net.ECHO_PORT, b"ping")) == "gaierror"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_allowed_name_does_not_open_another_address(internet, named_box, scheme):
    before = len(internet.web.requests)
    assert fetch(named_box, f"{scheme}://site.example/", "--connect-to", f"::{net.OTHER_SITE}:") is None
    assert len(internet.web.requests) == before


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_allowed_address_does_not_open_its_other_sites(internet, host, named_box, scheme):
    assert fetch(named_box, f"{scheme}://neighbour.example/", "--connect-to", "::site.example:") is None
    assert last_refusal(host, named_box)["host"] == "neighbour.example"
    assert "neighbour.example" not in {*internet.web.hosts_asked_for(), *internet.authority.server_names}
    assert fetch(named_box, f"{scheme}://www.site.example/", "--connect-to", "::site.example:")


def test_every_request_on_a_connection_is_checked(internet, named_box):
    post = "c.request('POST', '/', b'Host: neighbour.example\\r\\n' * 10000); c.getresponse().read()"
    assert evaluate(named_box, f"import http.client; c = http.client.HTTPConnection('site.example'); {post}") == (
        "b'250000'"
    )
    assert evaluate(named_box, "c.request('GET', '/', headers={'Host': 'neighbour.example'}); c.getresponse()") == RESET
    assert "neighbour.example" not in internet.web.hosts_asked_for()


def test_a_name_is_judged_by_where_it_leads_when_it_is_dialled(internet, host, named_box):
    internet.names.records["moving.site.example"] = [net.SITE]
    stand_in = run(named_box, "getent ahostsv4 moving.site.example").split()[0]
    assert fetch(named_box, f"http://{stand_in}/")["address"] == net.SITE
    internet.names.records["moving.site.example"] = [net.OTHER_SITE]
    assert fetch(named_box, f"http://{stand_in}/")["address"] == net.OTHER_SITE
    internet.names.records["moving.site.example"] = [net.INTRANET]
    assert fetch(named_box, f"http://{stand_in}/") is None
    assert last_refusal(host, named_box)["address"] == net.INTRANET


@pytest.mark.concurrent
def test_an_update_applies_at_once_and_cuts_only_what_it_forbids(host):
    box = host.create()
    for name in ("site", "other"):
        assert evaluate(box, exchange(f"{name}.example", net.ECHO_PORT, b"1") + f"; {name} = s; 1") == "1"

    box.update_network(only("site.example"))
    assert last_refusal(host, box).items() >= {"host": "other.example", "port": "7"}.items()
    assert evaluate(box, "other.recv(1)") == RESET
    assert evaluate(box, "site.sendall(b'2'); site.recv(1)") == "b'2'"
    assert fetch(box, "http://other.example/") is None

    box.update_network({"allow_internet_access": False})
    assert evaluate(box, "site.recv(1)") == RESET
    box.update_network({})
    assert fetch(box, "http://other.example/")


def test_each_connection_is_logged_with_name_port_and_bytes(host):
    box = host.create()
    code = f"s = socket.create_connection(('site.example', {net.COUNT_PORT})); s.sendall(bytes(5_000_000))"
    assert evaluate(box, f"{code}; s.shutdown(socket.SHUT_WR); s.makefile().read()") == "5000000"
    assert evaluate(box, exchange("site.example", 81, b"")) == RESET

    (entry,) = wait_until(lambda: traffic(host, box, port=str(net.COUNT_PORT)))
    expected = {"verdict": "allowed", "host": "site.example", "address": net.SITE}
    assert entry.items() >= {**expected, "bytesSent": "5000000", "bytesReceived": "7"}.items()
    assert "refused" in traffic(host, box, port="81")[0]["error"]


@pytest.mark.concurrent
def test_large_transfers_arrive_whole_both_ways_at_once(named_box):
    code = f"""
import os, threading
data = b"\\0" + os.urandom(20_000_000)
s = socket.create_connection(("site.example", {net.ECHO_PORT}))
threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()
s.makefile("rb").read() == data"""
    assert evaluate(named_box, code) == "True"


def test_a_sandbox_at_its_cap_of_connections_leaves_the_others_alone(host, open_box):
    box = host.create()
    hold = f"""
held = []
for _ in range(300):
    {exchange(net.SITE, net.ECHO_PORT, b"x")}
    held.append(s)"""
    assert evaluate(box, hold) == RESET
    assert evaluate(box, "len(held)") == "256"
    assert "256 open connections" in last_refusal(host, box)["reason"]
    assert fetch(open_box, "http://site.example/")

    evaluate(box, "for s in held: s.close()")
    wait_until(lambda: fetch(box, "http://site.example/"), "room for a connection")


def test_rules_and_stand_ins_outlast_the_server(internet):
    with internet.server() as server:
        box = server.start().create(network=only("other.example"))
        box.update_network(only("site.example", "*.site.example"))
        exact, wild = (run(box, f"getent ahostsv4 {name}").split()[0] for name in ("site.example", "www.site.example"))
        server.kill()
        server.start()

        assert fetch(box, f"http://{exact}/")["address"] == net.SITE
        assert fetch(box, f"http://{wild}/") is None
        assert "look the name up again" in last_refusal(server, box)["reason"]
        assert fetch(box, "http://www.site.example/")
        assert fetch(box, f"http://{wild}/")
        assert fetch(box, "http://other.example/") is None


def test_no_request_widens_the_servers_ceiling(internet):
    with internet.server("--allow-out", "site.example") as server:
        box = server.start().create(network={"allow_out": [ALL_TRAFFIC]})
        assert fetch(box, "https://site.example/")
        box.update_network(only("other.example", net.OTHER_SITE))
        for url in ("http://other.example/", f"http://{net.OTHER_SITE}/"):
            assert fetch(box, url) is None
            assert "server's --allow-out" in last_refusal(server, box)["reason"]
        assert fetch(box, "https://site.example/") is None

        box.update_network({})
        server.restart("--network", "none")
        assert fetch(box, "https://site.example/") is None
        assert "--network none" in last_refusal(server, box)["reason"]


def test_allow_private_opens_its_range_alone(internet):
    with internet.server("--allow-private", "10.9.0.64/26") as server:
        box = server.start().create()
        assert fetch(box, "http://intranet.example/")["address"] == net.INTRANET
        assert fetch(box, f"http://{net.HOST_PRIVATE}/") is None
        assert fetch(box, f"http://[{net.INTRANET_V6}]/") is None


def test_a_clients_flags_bind_its_own_sandboxes_for_good(host, open_box):
    def curl(url, *flags):
        return run_cubby("run", *flags, "--", "curl", "-sf", url, env=host.variables).stdout

    assert json.loads(curl("http://site.example/", "--allow-out", "site.example"))
    assert not curl("http://other.example/", "--allow-out", "site.example")
    assert not curl("http://site.example/", "--network", "none")
    assert fetch(open_box, "http://other.example/")

    created = run_cubby("create", "--allow-out", "site.example", env=host.variables)
    box = type(open_box).connect(created.stdout.strip(), **host.options)
    box.update_network({"allow_out": [ALL_TRAFFIC]})
    assert fetch(box, "http://site.example/")
    assert fetch(box, "http://other.example/") is None


def test_a_mirror_is_open_by_its_exact_host_and_port(internet):
    with internet.server(env={"PIP_INDEX_URL": "https://mirror.example/simple"}) as server:
        box = server.start().create()
        assert fetch(box, "https://mirror.example/")["address"] == net.INTRANET
        for url in ("http://mirror.example/", "https://intranet.example/", f"https://{net.INTRANET}/"):
            assert fetch(box, url, "--insecure") is None
        assert fetch(box, "https://intranet.example/", "--connect-to", "::mirror.example:") is None
        assert last_refusal(server, box)["host"] == "intranet.example"
        box.update_network({"allow_internet_access": False})
        assert fetch(box, "https://mirror.example/") is None


def test_a_default_registry_is_open_at_a_cache_on_the_local_network_but_not_on_loopback(internet):
    with internet.server() as server:
        box = server.start().create()
        assert fetch(box, "https://pypi.org/")["address"] == net.INTRANET
        assert fetch(box, "http://pypi.org/") is None
        assert fetch(box, "https://intranet.example/", "--connect-to", "::pypi.org:") is None
        assert fetch(box, "https://registry.npmjs.org/") is None
        assert "loopback" in last_refusal(server, box)["reason"]
        box.update_network({"allow_internet_access": False})
        assert fetch(box, "https://pypi.org/") is None


@pytest.fixture(scope="module")
def proxied_host(internet):
    url = f"http://alice:hunter2@proxy.example:{net.PROXY_PORT}"
    with internet.server(env={"https_proxy": url, "HTTP_PROXY": url, "no_proxy": "other.example"}) as server:
        yield server.start()


def test_the_hosts_proxy_is_used_without_its_credentials(internet, proxied_host):
    box = proxied_host.create()
    assert run(box, "echo $HTTPS_PROXY") == f"http://proxy.example:{net.PROXY_PORT}/"
    assert fetch(box, "https://outside.example/")
    assert fetch(box, "http://outside.example/")
    assert fetch(box, "https://outside.example/", "--noproxy", "*"), "a program that ignores the variables"
    assert fetch(box, "https://other.example/")

    assert [head.split()[1] for head in internet.proxy.heads[-3:]] == [
        "outside.example:443",
        "http://outside.example/",
        "outside.example:443",
    ]
    assert not any("authorization" in head.lower() for head in internet.proxy.heads)
    wait_until(lambda: len(traffic(proxied_host, box, host="outside.example", verdict="allowed")) == 3)


def test_the_hosts_proxy_is_no_way_around_the_rules(internet, proxied_host):
    box = proxied_host.create()
    before = len(internet.proxy.heads)
    for target in (net.INTRANET, "intranet.example", net.HOST, "localhost", "127.0.0.1"):
        for scheme in ("http", "https"):
            assert fetch(box, f"{scheme}://{target}/", "--noproxy", "") is None
    for unreadable in (b"\5\1\0", b"GET http://outside.example/ HTTP/1.1\r\n\r\n\x81"):
        assert evaluate(box, exchange("proxy.example", net.PROXY_PORT, unreadable)) == RESET

    box.update_network(only("outside.example"))
    assert fetch(box, "https://secret-3.example/") is None
    assert last_refusal(proxied_host, box)["host"] == "secret-3.example"
    assert "secret-3.example" not in internet.names.asked
    assert len(internet.proxy.heads) == before
    assert fetch(box, "https://outside.example/")
