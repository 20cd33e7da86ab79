"""Secrets, and the header rules by which the gateway uses them. Sites are in network namespaces made here."""

import json
import shlex

import pytest
from e2b import Secret, SecretException, SecretNotFoundException

from support import IS_ROOT, wait_until
from support import internet as net
from support.mcp_client import official_http_client
from support.network import evaluate, fetch, only, run, traffic

needs_internet = pytest.mark.skipif(not IS_ROOT, reason="the pretend internet needs root, to make network namespaces")

VALUE = "sk-0123456789-never-seen"
BEARER = {"Authorization": "Bearer " + Secret.fill("token")}


def rules(host, headers):
    return {host: [{"transform": {"headers": headers}}]}


def curl(box, *arguments):
    """The body, and then the status."""
    return run(box, shlex.join(["curl", "--silent", "--show-error", "--write-out", "%{http_code}", *arguments]))


@pytest.fixture(scope="module")
def host(internet):
    with internet.server("--log-level", "debug") as made:
        Secret.create("token", VALUE + "\r\n", **made.start().options)
        yield made


@pytest.fixture(scope="module")
def box(host):
    wild = rules("*.site.example", {"X-Wild": "plain"})
    return host.create(timeout=1800, network={"rules": {**rules("Site.Example", BEARER), **wild}})


def test_a_secret_is_made_listed_updated_and_destroyed_but_never_shown(server):
    options = {"api_key": server.add_key("keeper")}
    made = Secret.create("API-Key", VALUE, {"team": "a"}, **options)
    assert (made.name, made.version, made.metadata) == ("api-key", 1, {"team": "a"})
    assert Secret.fill(made) == "${e2b.secrets.api-key}"
    with pytest.raises(SecretException, match="already"):
        Secret.create("api-key", "another", **options)

    updated = Secret.update("api-key", VALUE + "2", **options)
    assert (updated.secret_id, updated.version, updated.metadata) == (made.secret_id, 2, {"team": "a"})
    assert Secret.update(made.secret_id, VALUE, {"team": "b"}, **options).metadata == {"team": "b"}
    for name in ("b", "c"):
        Secret.create(name, VALUE, **options)
    pages = Secret.list(limit=2, **options)
    assert [[each.name for each in pages.next_items()] for _ in range(2)] == [["api-key", "b"], ["c"]]
    assert not pages.has_next
    assert VALUE not in server.api.get("/secrets", headers={"X-API-Key": options["api_key"]}).text

    assert [Secret.destroy("api-key", **options) for _ in range(2)] == [True, False]
    with pytest.raises(SecretNotFoundException):
        Secret.get_info(made.secret_id, **options)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (json.dumps({"name": "sec_a", "value": VALUE}), "sec_"),
        (json.dumps({"name": "a}b", "value": VALUE}), "letters"),
        (json.dumps({"name": "a", "value": f"{VALUE}\r\nHost: b"}), "one line"),
        (json.dumps({"name": "a", "value": VALUE * 1000}), "16384 bytes"),
        (json.dumps({"name": "a"}), "value"),
        ('{"name": "a", "value" "sk-0123"}', "malformed JSON"),
    ],
    ids=range(6),
)
def test_a_bad_secret_is_refused_without_being_repeated(server, body, cause):
    reply = server.api.post("/secrets", content=body)
    assert reply.status_code == 400 and cause in reply.text and "sk-0123" not in reply.text


@needs_internet
@pytest.mark.parametrize(
    "program",
    [
        "curl -sf -H 'authorization: mine' https://site.example/",
        "python3 -c 'import urllib.request as r; r.urlopen(\"https://site.example/\").read()'",
        "node -e 'fetch(\"https://site.example/\").then(r => r.json())'",
    ],
    ids=["curl", "python", "node"],
)
def test_the_gateway_adds_the_credential(internet, box, program):
    internet.web.requests.clear()
    run(box, program)
    (request,) = internet.web.requests
    assert [value for name, value in request.items() if name.lower() == "authorization"] == [f"Bearer {VALUE}"]


@needs_internet
def test_each_request_gets_it_and_bodies_pass_whole(internet, box):
    internet.web.requests.clear()
    sizes = run(box, "curl -sf -o a -o b https://site.example/zeros/{5000000,1} && stat -c %s a b")
    assert sizes.split() == ["5000000", "1"]
    assert [each["Authorization"] for each in internet.web.requests] == [f"Bearer {VALUE}"] * 2
    assert curl(box, "--data-binary", "@a", "https://site.example/") == "5000000" + "200"


@needs_internet
def test_an_upgraded_connection_talks_both_ways_until_the_network_rules_cut_it(internet, host):
    box = host.create(network={"rules": rules("site.example", BEARER)})
    opening = """
import ssl
s = socket.create_connection(("site.example", 443))
s = ssl.create_default_context().wrap_socket(s, server_hostname="site.example")
s.sendall(b"GET /echo HTTP/1.1\\r\\nHost: site.example\\r\\nConnection: Upgrade\\r\\nUpgrade: echo\\r\\n\\r\\n")
s.recv(1000)
"""
    assert " 101 " in evaluate(box, opening)
    assert internet.web.requests[-1]["Authorization"] == f"Bearer {VALUE}"
    assert evaluate(box, "s.sendall(b'sk-0'); s.recv(1000)") == "b'sk-0'"
    box.update_network({"allow_internet_access": False})
    assert evaluate(box, "s.sendall(b'more'); s.recv(1000)").endswith("Error")


@needs_internet
def test_the_sandbox_cannot_read_it(internet, host, box):
    assert fetch(box, "https://site.example/headers")["Authorization"] == "Bearer " + "*" * len(VALUE)
    assert fetch(box, "https://www.site.example/headers")["X-Wild"] == "plain"

    internet.web.requests.clear()
    assert fetch(box, "http://site.example/")
    assert fetch(box, "https://neighbour.example/")
    assert fetch(box, "https://www.site.example/", "--header", "X-Mine: " + Secret.fill("token"))
    assert curl(box, "--request", "TRACE", "https://site.example/").endswith("403")
    assert curl(box, "--header", "Host: neighbour.example", "https://site.example/").endswith("403")
    assert curl(box, "--request-target", "https://neighbour.example/", "https://site.example/").endswith("400")
    assert len(internet.web.requests) == 3 and VALUE not in str(internet.web.requests)

    assert VALUE not in run(box, "env; grep -rs '' /etc/cubby /proc/1/environ || true", user="root")
    for text in (host.log(), *(host.api.get(f"/sandboxes/{box.sandbox_id}{end}").text for end in ("", "/logs"))):
        assert VALUE not in text and host.key not in text


@needs_internet
def test_a_site_that_cannot_prove_its_name_gets_nothing(internet, host):
    internet.names.records["impostor.example"] = [net.SITE]
    box = host.create(network={"rules": rules("impostor.example", BEARER)})
    internet.web.requests.clear()
    said = curl(box, "https://impostor.example/")
    assert "make sure that the site is impostor.example" in said and said.endswith("502")
    assert internet.web.requests == []
    assert "certificate" in wait_until(lambda: traffic(host, box, host="impostor.example"))[0]["error"]


@needs_internet
def test_a_rule_opens_nothing_and_uses_only_its_owners_secrets(internet, host):
    internet.web.requests.clear()
    closed = host.create(network={**only("other.example"), "rules": rules("site.example", BEARER)})
    assert fetch(closed, "https://site.example/") is None

    theirs = host.create(network={"rules": rules("site.example", BEARER)}, api_key=host.add_key("stranger"))
    said = curl(theirs, "https://site.example/")
    assert "secret token: there is no such secret" in said and said.endswith("502")
    assert internet.web.requests == []


@needs_internet
def test_a_random_placeholder_is_filled_only_where_it_is_sent(internet, host):
    placeholder = Secret.fill(Secret.create("random", VALUE, randomized_placeholder=True, **host.options))
    by_name = rules("other.example", {"X-Key": Secret.fill("random")})
    box = host.create(network={"rules": {**rules("site.example", {"X-Key": placeholder, "A": "b"}), **by_name}})
    for sent, received in [(placeholder, VALUE), ("a guess", None)]:
        assert fetch(box, "https://site.example/", "--header", f"X-Key: {sent}")
        assert internet.web.requests[-1].get("X-Key") == received
    assert curl(box, "https://other.example/").endswith("502")
    assert box.get_info().network["rules"] == {**rules("site.example", {"A": "b"}), **by_name}


@needs_internet
@pytest.mark.concurrent
def test_changes_hold_at_once_and_outlast_the_server(internet):
    def sent():
        assert fetch(box, "https://site.example/")
        return internet.web.requests[-1].get("Authorization")

    with internet.server() as server:
        box = server.start().create()
        Secret.create("token", "first", **server.options)
        assert sent() is None
        box.update_network({"rules": rules("site.example", BEARER)})
        assert sent() == "Bearer first"
        Secret.update("token", "second", **server.options)
        server.restart()
        assert sent() == "Bearer second"
        box.update_network({})
        assert sent() is None


def test_an_assistant_cannot_send_a_secret_to_a_host_of_its_choice(server):
    body = {"templateID": "base", "network": {"rules": rules("site.example", BEARER)}}
    with official_http_client(f"{server.url}/mcp/api", server.key) as client:
        assert 'does not take "rules"' in client.fails("e2b-create-sandbox", body=body)["error"]


def test_node_and_python_are_told_of_the_authority_when_rules_come(server, sandbox):
    sandbox.update_network({"rules": rules("site.example", BEARER)})
    for variable in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        assert "Cubby gateway" in run(sandbox, f"openssl storeutl -noout -text -certs ${variable} | grep Subject:")


@needs_internet
def test_rules_hold_behind_the_hosts_proxy(internet):
    with internet.server(env={"https_proxy": f"http://proxy.example:{net.PROXY_PORT}"}) as server:
        box = server.start().create(network={"rules": rules("outside.example", BEARER)})
        Secret.create("token", VALUE, **server.options)
        for options in ([], ["--noproxy", "*"]):
            assert fetch(box, "https://outside.example/", *options)
            assert internet.web.requests[-1]["Authorization"] == f"Bearer {VALUE}"
            assert internet.proxy.heads.pop().startswith("CONNECT outside.example:443")
        assert fetch(box, "https://site.example/")
        assert "Authorization" not in internet.web.requests[-1]
