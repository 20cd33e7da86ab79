"""MCP's envelope and tool tables, on bare pipes. Nothing here needs a sandbox."""

import json
import re
import socket
from pathlib import Path

import jsonschema
import pytest

from support import run_cubby
from support.mcp_client import STATELESS, RawClient

E2B_TOOLS = {
    "create_sandbox": set(),
    "run_command": {"command", "sandboxId"},
    "read_file": {"filePath", "sandboxId"},
    "write_file": {"filePath", "sandboxId", "fileContents"},
    "list_files": {"sandboxId", "folderPath"},
    "run_code": {"code"},
    "get_sandbox_url": {"port", "sandboxId"},
    "get_file_download_url": {"filePath", "sandboxId"},
    "kill_sandbox": {"sandboxId"},
    "list_sandbox_ids": set(),
}
PORTABLE_KEYWORDS = {"type", "properties", "required", "items", "description", "enum", "minimum", "maximum", "default"}


@pytest.fixture(scope="module")
def no_server():
    """Variables that name a loopback port which is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield {"CUBBY_URL": f"http://127.0.0.1:{holder.getsockname()[1]}"}


@pytest.fixture
def mcp(no_server):
    with RawClient(env=no_server) as client:
        yield client


def initialize(client, version):
    return client.request("initialize", protocolVersion=version, capabilities={}, clientInfo={"name": "t"})["result"]


def tools_of(client):
    return client.request("tools/list")["result"]["tools"]


def test_handshake_echoes_a_known_revision_and_offers_the_last_otherwise(mcp):
    for version in ["2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]:
        assert initialize(mcp, version)["protocolVersion"] == version
    for version in ["1999-01-01", "2026-07-28"]:
        result = initialize(mcp, version)
        assert result["protocolVersion"] == "2025-11-25"
    assert result["serverInfo"]["name"] == "cubby"
    assert "tools" in result["capabilities"]
    assert "resultType" not in result
    assert mcp.request("ping")["result"] == {}


def test_old_revisions_get_no_annotations(mcp):
    initialize(mcp, "2024-11-05")
    assert not any("annotations" in tool for tool in tools_of(mcp))
    initialize(mcp, "2025-03-26")
    hints = {tool["name"]: tool["annotations"] for tool in tools_of(mcp)}
    assert hints["read_file"]["readOnlyHint"] is True
    assert hints["kill_sandbox"]["destructiveHint"] is True


def test_stateless_requests_need_no_handshake_and_leave_no_trace(mcp):
    discovered = mcp.request("server/discover", _meta=STATELESS)["result"]
    assert discovered["supportedVersions"] == ["2026-07-28"]
    for result in discovered, mcp.request("tools/list", _meta=STATELESS)["result"]:
        assert result["resultType"] == "complete"
        assert result["ttlMs"] >= 0 and result["cacheScope"] == "private"
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "cubby"
    assert mcp.request("tools/call", name="list_sandbox_ids", _meta=STATELESS)["result"]["resultType"] == "complete"
    assert "resultType" not in mcp.request("tools/list")["result"]


def test_stateless_requests_are_checked_strictly(mcp):
    version, capabilities = STATELESS
    refusal = mcp.request("tools/list", _meta={**STATELESS, version: "2099-01-01"})["error"]
    assert (refusal["code"], refusal["data"]) == (-32022, {"supported": ["2026-07-28"], "requested": "2099-01-01"})
    refusal = mcp.request("tools/list", _meta={version: "2026-07-28"})["error"]
    assert refusal["code"] == -32602 and capabilities in refusal["message"]
    for removed in "ping", "initialize":
        assert mcp.request(removed, _meta=STATELESS)["error"]["code"] == -32601


@pytest.mark.parametrize(
    ("line", "code", "request_id"),
    [
        (b"{not json", -32700, None),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700, None),
        (b"[" * 100_000, -32700, None),
        (b"7", -32600, None),
        (b"[]", -32600, None),
        (b'{"id":1,"method":"ping"}', -32600, 1),
        (b'{"jsonrpc":"2.0","id":1,"method":7}', -32600, 1),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":"a","method":"no/such"}', -32601, "a"),
        (b'{"jsonrpc":"2.0","id":0,"method":"ping","params":[]}', -32602, 0),
        (b'{"jsonrpc":"2.0","id":1,"method":"initialize"}', -32602, 1),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call"}', -32602, 1),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"nope"}}', -32602, 1),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run_code","arguments":3}}', -32602, 1),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_a_bad_message_gets_its_error_and_serving_goes_on(mcp, line, code, request_id):
    mcp.send(line + b"\n")
    reply = mcp.receive()
    assert (reply["error"]["code"], reply["id"]) == (code, request_id)
    assert mcp.request("ping")["result"] == {}


def test_an_oversized_message_is_refused(mcp):
    mcp.send(b"x" * (65 << 20) + b"\n")
    assert "64 MiB" in mcp.receive()["error"]["message"]
    assert mcp.request("ping")["result"] == {}


def test_notifications_responses_and_blank_lines_get_no_answer(mcp):
    mcp.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    mcp.send({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "nope"}})
    mcp.send({"jsonrpc": "2.0", "id": 5, "result": {}})
    mcp.cancel("unknown")
    mcp.send(b'\n \r\n\xef\xbb\xbf{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}\r\n')
    assert mcp.finish() == 0
    assert mcp.unclaimed == [{"jsonrpc": "2.0", "id": 9007199254740993, "result": {}}]


def test_half_an_emoji_does_not_lose_the_request(mcp):
    mcp.send({"jsonrpc": "2.0", "id": "\ud83d \\ud83d 🙂 \ude42", "method": "ping"})
    assert mcp.receive()["id"] == "\ufffd \\ud83d 🙂 \ufffd"


def test_batches_work_only_in_the_revision_that_has_them(mcp):
    batch = [
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_sandbox_ids"}},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 2, "method": "ping"},
    ]
    initialize(mcp, "2025-03-26")
    mcp.send(batch)
    assert sorted(reply["id"] for reply in mcp.receive() if "result" in reply) == [1, 2]
    initialize(mcp, "2025-06-18")
    mcp.send(batch)
    assert mcp.receive()["error"]["code"] == -32600


def test_listing_tools_starts_no_server(state_dir):
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    done = run_cubby("mcp", "--state-dir", state_dir, "--tools", "e2b", input=request)
    tools = json.loads(done.stdout)["result"]["tools"]
    assert {tool["name"]: set(tool["inputSchema"].get("required", [])) for tool in tools} == E2B_TOOLS
    assert (done.returncode, done.stderr) == (0, "")
    assert not state_dir.exists()


def test_listing_tools_loads_no_libcurl(state_dir):
    with RawClient("--state-dir", state_dir) as client:
        assert client.request("tools/list")["result"]["tools"]
        libraries = Path(f"/proc/{client.process.pid}/maps").read_text()
    assert "libjansson" in libraries and "libcurl" not in libraries


def test_tool_sets_combine(mcp):
    with RawClient("--tools", "extras,e2b,extras") as reversed_sets:
        names = [tool["name"] for tool in tools_of(reversed_sets)]
    assert names[-len(E2B_TOOLS) :] == list(E2B_TOOLS)
    assert sorted(names) == sorted(tool["name"] for tool in tools_of(mcp))
    assert "read_output" in names


def assert_portable(schema):
    assert set(schema) <= PORTABLE_KEYWORDS
    assert schema["type"] in ("object", "array", "string", "number", "integer", "boolean")
    assert all(isinstance(choice, str) for choice in schema.get("enum", []))
    assert set(schema.get("required", [])) <= set(schema.get("properties", {}))
    if "default" in schema:
        jsonschema.validate(schema["default"], schema)
    if schema["type"] == "array":
        assert_portable(schema["items"])
    for member in schema.get("properties", {}).values():
        assert member["description"]
        assert_portable(member)


def test_every_schema_of_every_set_is_portable():
    refusal = run_cubby("mcp", "--tools", "nope")
    assert refusal.returncode != 0 and '"nope"' in refusal.stderr
    sets = re.search(r"choose from (.*)", refusal.stderr)[1].replace(" ", "")
    with RawClient("--tools", sets) as client:
        tools = tools_of(client)
    assert len({tool["name"] for tool in tools}) == len(tools) > len(E2B_TOOLS)
    for tool in tools:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,50}", tool["name"])
        assert 0 < len(tool["description"].encode()) <= 2048
        assert tool["inputSchema"]["type"] == "object" and "properties" in tool["inputSchema"]
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
        assert_portable(tool["inputSchema"])


@pytest.mark.parametrize(
    ("tool", "arguments", "complaint"),
    [
        ("run_command", {"sandboxId": "a"}, '"command" is required'),
        ("run_command", {"sandboxId": "a", "command": ""}, '"command" must be a string that is not empty'),
        ("run_command", {"sandboxId": "a", "command": "a\0b"}, '"command" must be free of NUL'),
        ("run_command", {"sandboxId": 7, "command": "ls"}, '"sandboxId" must be a string'),
        ("run_command", {"sandboxId": "a", "command": "ls", "background": "maybe"}, '"background" must be true or'),
        ("create_sandbox", {"timeoutMs": 999}, "from 1000 to 3600000"),
        ("create_sandbox", {"timeoutMs": 1e300}, "from 1000 to 3600000"),
        ("get_sandbox_url", {"sandboxId": "a", "port": 0}, "from 1 to 65535"),
        ("get_sandbox_url", {"sandboxId": "a", "port": 80.5}, "whole number"),
        ("write_file", {"sandboxId": "a", "filePath": "f", "fileContents": None}, '"fileContents" is required'),
        ("write_file", {"sandboxId": "a", "filePath": "f", "fileContents": "!", "encoding": "base64"}, "not base64"),
        ("read_file", {"sandboxId": "a", "filePath": "f", "encoding": "latin1"}, "one of utf-8, base64"),
        ("read_output", {"sandboxId": "a"}, 'either "pid" or "cellId"'),
        ("stop_command", {"sandboxId": "a", "pid": 1, "cellId": "c"}, 'either "pid" or "cellId"'),
    ],
)
def test_bad_arguments_are_results_that_name_the_fault(mcp, tool, arguments, complaint):
    assert complaint in mcp.fails(tool, **arguments)["error"]


def test_an_unreachable_server_is_named(mcp, no_server):
    assert no_server["CUBBY_URL"] in mcp.fails("create_sandbox")["error"]


def test_a_server_that_cannot_start_leaves_the_tools_listed_and_says_why(tmp_path):
    (tmp_path / "file").touch()
    with RawClient("--state-dir", tmp_path / "file" / "state") as client:
        assert tools_of(client)
        error = client.fails("run_code", code="1")["error"]
    assert str(tmp_path) in error and "cubby doctor" in error


@pytest.mark.parametrize(("level", "speaks"), [("DEBUG", True), ("INFO", False)])
def test_log_level(level, speaks):
    with RawClient(env={"LOG_LEVEL": level}) as client:
        client.ok("list_sandbox_ids")
        client.finish()
        assert ("list_sandbox_ids" in client.log()) == speaks


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [("MAX_ACTIVE_SANDBOXES", "many", "MAX_ACTIVE_SANDBOXES"), ("CUBBY_URL", "localhost:8080", "not a server's URL")],
)
def test_a_bad_setting_is_refused_at_the_start(name, value, named):
    done = run_cubby("mcp", env={name: value})
    assert done.returncode != 0 and named in done.stderr and done.stdout == ""
