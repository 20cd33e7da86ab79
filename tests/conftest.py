"""Fixtures: real servers and sandboxes, which end with the test, module or run that asked for them."""

import contextlib
import os

import pytest

from support import run_cubby
from support.balanced import private_server, shared_server
from support.gvisor import GAPS
from support.host import ISOLATION, forget_outside_settings
from support.internet import Internet
from support.scratch import Scratch

forget_outside_settings()


@pytest.fixture(scope="session", autouse=True)
def _default_state_dir():
    """A command that names no server must not reach, or start, the developer's own."""
    with contextlib.closing(Scratch()) as scratch:
        os.environ["CUBBY_STATE_DIR"] = str(scratch.state_dir)
        yield


@pytest.fixture(scope="session")
def server():
    """The server that this worker's tests share."""
    with contextlib.closing(shared_server()) as shared:
        yield shared.start()


@pytest.fixture(autouse=True)
def _use_shared_server(request, monkeypatch):
    """In a test that uses `server`, the SDKs' variables name it, and what the test creates is killed afterwards."""
    if "server" not in request.fixturenames:
        yield
        return
    shared = request.getfixturevalue("server")
    for name, value in shared.variables.items():
        if name.startswith("E2B_"):
            monkeypatch.setenv(name, value)
    with shared.killing_new_sandboxes():
        yield


def servers(make):
    with contextlib.ExitStack() as cleanup:
        yield lambda *flags, **options: cleanup.enter_context(contextlib.closing(make(*flags, **options))).start()


@pytest.fixture
def start_server():
    """start_server(*flags, env=None, prefix=()) starts a server for this test alone."""
    yield from servers(private_server)


@pytest.fixture(scope="module")
def start_module_server():
    """The same, for a fixture that a module's tests share."""
    yield from servers(shared_server)


@pytest.fixture
def sandbox(server):
    return server.create()


@pytest.fixture(scope="module")
def shared_sandbox(server):
    with server.killing_new_sandboxes():
        yield server.create(timeout=1800)


@pytest.fixture
def state_dir():
    """The path of a state folder that does not exist yet. Whatever gets started in it is ended afterwards."""
    with contextlib.closing(Scratch()) as scratch:
        yield scratch.state_dir


@pytest.fixture
def cubby(server):
    """cubby(*args, env=None, **options) is run_cubby() as a client of the shared server."""
    return lambda *args, env=None, **options: run_cubby(*args, env={**server.variables, **(env or {})}, **options)


def pytest_collection_modifyitems(items):
    for item in items if ISOLATION == "gvisor" else []:
        if gap := GAPS.get(item.name, GAPS.get(item.originalname)):
            item.add_marker(pytest.mark.skip(reason=f"under gVisor, {gap}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for scratch in Scratch.live:
            if lines := scratch.log().splitlines()[-40:]:
                report.sections.append((f"log of {scratch.state_dir}", "\n".join(lines)))
    return report


@pytest.fixture(scope="module")
def allowed():
    """A folder of the host, which the server `mounting` lets sandboxes mount."""
    from support.folders import private_folder  # brings the SDK along, which takes a second

    with private_folder() as path:
        yield path


@pytest.fixture(scope="module")
def mounting(allowed, start_module_server):
    return start_module_server("--allow-mount", allowed)


@pytest.fixture(scope="module")
def internet(tmp_path_factory):
    with Internet(tmp_path_factory.mktemp("internet")) as made:
        yield made.start()
