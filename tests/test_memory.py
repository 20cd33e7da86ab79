"""Processes in forks, snapshots, templates and paused sandboxes, where CRIU works; and what is said where not."""

import concurrent.futures
import json
import os
import shutil
import threading

import httpx
import pytest
from e2b import PtySize, SandboxException, Template, wait_for_port

from support import run_cubby, wait_until
from support.cells import stderr, stdout
from support.confinement import attempt, cgroups_of, criu_flags, host_findings, output, python
from support.faults import reboot
from support.waiting import PATIENCE

SERVER = """
import http.server, itertools
visits = itertools.count(1)
class Counter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"%d" % next(visits))
http.server.HTTPServer(("127.0.0.1", 8000), Counter).serve_forever()
"""
# CRIU refuses a socket with UDP_CORK.
UNSAVABLE = "import socket; corked = socket.socket(type=socket.SOCK_DGRAM); corked.setsockopt(socket.SOL_UDP, 1, 1)"
CONFINEMENT = (
    "grep -E '^(Uid|Cap|Seccomp:|NoNewPrivs)' /proc/self/status; cat /proc/self/uid_map /proc/self/limits; nproc;"
    "cut -d' ' -f2-4 /proc/mounts | cut -d, -f1 | sort; cat /proc/sys/user/max_user_namespaces; hostname;"
    "unshare --user true 2>&1; mount -t tmpfs none /tmp 2>&1; ip -brief address; true"
)


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server(*criu_flags(), "--pause-to-disk", "1s")


def value(box, code, **options):
    execution = box.run_code(code, **options)
    assert execution.error is None, execution.error
    return execution.text or stdout(execution).strip()


def start_counter(box):
    box.commands.run(python(SERVER), background=True, timeout=0).disconnect()
    wait_until(lambda: attempt(box, "curl -sf localhost:8000").exit_code == 0)


def visit(server, box, token_of=None):
    routing = {"E2b-Sandbox-Id": box.sandbox_id, "E2b-Sandbox-Port": "8000"}
    return httpx.get(
        server.url, headers={**routing, "E2B-Traffic-Access-Token": (token_of or box).traffic_access_token}
    )


def log_of(server, box):
    entries = server.api.get(f"/sandboxes/{box.sandbox_id}/logs").json()["logEntries"]
    return "\n".join(entry["message"] for entry in entries)


def move_to_disk(server, box):
    moves = log_of(server, box).count("Moved to disk")
    box.pause()
    wait_until(lambda: log_of(server, box).count("Moved to disk") > moves, "the move to disk", interval=0.1)


@pytest.fixture
def fork(server):
    """fork(box, count) gives the children, which are killed afterwards."""
    made = []

    def make(box, count=1):
        children = box.fork(count=count, timeout=3600, request_timeout=120 * PATIENCE)
        made.extend(child for child in children if not isinstance(child, Exception))
        return children

    yield make
    for child in made:
        child.kill()


def test_five_children_have_the_variable_and_the_server_and_random_numbers_of_their_own(server, fork):
    source = server.create(timeout=3600, network={"allow_public_traffic": False})
    value(source, "import os, random, ssl, numpy.random; answer = 42; ssl.RAND_bytes(1)")
    start_counter(source)
    family = [*fork(source, 5), source]

    for box in family:
        assert value(box, "answer") == "42"
        assert visit(server, box).text == "2"
        assert value(box, "print(os.environ['E2B_SANDBOX_ID'])") == box.sandbox_id
        assert output(box, "echo $E2B_SANDBOX_ID") == box.sandbox_id
    for draw in "random.random()", "numpy.random.rand()", "os.urandom(16)", "ssl.RAND_bytes(16)":
        assert len({value(box, draw) for box in family}) == 6, draw
    assert len({box._envd_access_token for box in family}) == 6
    assert visit(server, family[0], token_of=source).status_code in (401, 403)
    assert not list(server.state_dir.glob("memory/*"))


@pytest.mark.once
@pytest.mark.parametrize(
    ("language", "program", "setting", "own_id", "draws"),
    [
        ("bash", "bash", "x=42", "echo $x $E2B_SANDBOX_ID", ["echo $RANDOM $RANDOM $RANDOM"]),
        (
            "javascript",
            "node",
            "var x = 42, c = require('crypto')",
            "console.log(x, process.env.E2B_SANDBOX_ID)",
            ["Math.random()", "c.randomUUID()", "c.randomInt(2 ** 47)", "c.randomBytes(16).toString('hex')"],
        ),
        ("r", "Rscript", "x <- 42", "cat(x, Sys.getenv('E2B_SANDBOX_ID'))", ["runif(3)"]),
        pytest.param(
            "java",
            "java",
            "int x = 42;",
            'System.out.println(x + " " + System.getenv("E2B_SANDBOX_ID"));',
            ["Math.random()", "UUID.randomUUID()"],
            marks=pytest.mark.long,
        ),
    ],
)
def test_each_kernel_is_renewed_in_a_fork(sandbox, fork, language, program, setting, own_id, draws):
    if attempt(sandbox, f"command -v {program}").exit_code != 0:
        pytest.skip(f"the host has no {program}")
    for code in setting, *draws:
        value(sandbox, code, language=language)
    family = [*fork(sandbox, 2), sandbox]
    for draw in draws:
        assert len({value(box, draw, language=language) for box in family}) == 3, draw
    for box in family:
        assert value(box, own_id, language=language) == f"42 {box.sandbox_id}"


@pytest.mark.once
def test_a_restored_sandbox_is_confined_and_limited_like_a_new_one(server, fork):
    source = server.create()
    value(source, "x = 1")
    [child] = fork(source)
    [grandchild] = fork(child)
    assert value(grandchild, "x") == "1"
    assert output(grandchild, CONFINEMENT, user="root") == output(source, CONFINEMENT, user="root")
    in_kernel = f"import subprocess; print(subprocess.getoutput({CONFINEMENT + '; cat /proc/self/cgroup'!r}))"
    assert value(grandchild, in_kernel) == value(source, in_kernel)

    def limits(box):
        files = (file for group in cgroups_of(box.sandbox_id) for file in group.rglob("*"))
        names = ("memory.max", "memory.limit_in_bytes", "pids.max", "cpu.max", "cpu.cfs_quota_us")
        return {str(file).replace(box.sandbox_id, ""): file.read_text() for file in files if file.name in names}

    assert limits(grandchild) == limits(source) != {}
    assert output(grandchild, "sudo whoami") == "root"


@pytest.mark.once
def test_a_snapshot_keeps_processes_and_takes_new_variables(server, sandbox):
    value(sandbox, "import os; x = 1; held = open('gone', 'w+'); os.remove('gone'); held.write('kept')")
    snapshot = sandbox.create_snapshot(mode="full").snapshot_id
    sandbox.kill()
    server.restart()

    [listed] = server.api.get("/snapshots", params={"name": snapshot}).json()
    assert listed["memory"] is True and "notice" not in listed
    copy = server.create(snapshot, envs={"NEW": "yes"})
    execution = copy.run_code("held.seek(0); x, held.read(), os.environ['NEW']")
    assert (execution.text, stderr(execution)) == ("(1, 'kept', 'yes')", "")

    copy.kill()
    server.api.delete(f"/templates/{snapshot}").raise_for_status()
    wait_until(lambda: not list(server.state_dir.glob("memory/*")))


@pytest.mark.once
def test_streams_and_new_requests_go_on_through_forks(server, sandbox, fork):
    waiting = sandbox.commands.run("until [ -e go ]; do sleep 0.05; done; echo went", background=True, timeout=0)
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80), timeout=0)
    done = threading.Event()

    def ask_again_and_again():
        while not done.is_set():
            assert sandbox.files.exists("/etc", request_timeout=120 * PATIENCE)

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(ask_again_and_again) for _ in range(2)]
        try:
            children = [fork(sandbox)[0] for _ in range(3)]
        finally:
            done.set()
        for asker in askers:
            asker.result()

    for box in sandbox, *children:
        handle = waiting if box is sandbox else box.commands.connect(waiting.pid)
        box.pty.send_stdin(terminal.pid, b"touch go\n")
        assert handle.wait().stdout == "went\n"


@pytest.mark.once
def test_a_child_has_the_network_rules_and_the_watches_of_its_source(server, fork):
    source = server.create(allow_internet_access=False)
    watch = source.files.watch_dir("/home/user")
    [child] = fork(source)
    assert attempt(child, "touch new; curl -sS http://blocked.invalid").exit_code != 0
    wait_until(lambda: "blocked.invalid" in log_of(server, child), interval=0.1)
    assert output(child, "grep -l ^inotify /proc/1/fdinfo/* | wc -l", user="root") == "1"
    assert watch.get_new_events() == []


@pytest.mark.once
def test_a_suspended_job_never_holds_a_fork_up(server, sandbox):
    sandbox.commands.run("kill -STOP $$", background=True, timeout=0)
    wait_until(lambda: "T" in output(sandbox, "ps -e -o state="))
    [outcome] = server.api.post(f"/sandboxes/{sandbox.sandbox_id}/fork", json={}).json()
    server.api.delete(f"/sandboxes/{outcome['sandbox']['sandboxID']}")
    assert outcome["memory"] or "suspended" in outcome["reason"]


@pytest.mark.once
def test_a_cell_that_runs_during_a_fork_is_interrupted_only_in_the_child(sandbox, fork):
    code = "import os, time\nx = 1\nopen('begun', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.02)\nx = 2"
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        running = pool.submit(sandbox.run_code, code)
        try:
            wait_until(lambda: sandbox.files.exists("begun"))
            [child] = fork(sandbox)
        finally:
            sandbox.files.write("go", "")
        assert running.result().error is None
    assert value(child, "print(x, os.environ['E2B_SANDBOX_ID'])") == f"1 {child.sandbox_id}"
    assert value(sandbox, "x") == "2"


@pytest.mark.once
def test_processes_are_saved_while_they_start_others(server, sandbox):
    """Much of the time, one is in vfork() or has just connected to the guest."""
    sandbox.commands.run("while :; do sudo true; done", background=True, timeout=0).disconnect()
    for _ in range(12):
        [outcome] = server.api.post(f"/sandboxes/{sandbox.sandbox_id}/fork", json={}).json()
        server.api.delete(f"/sandboxes/{outcome['sandbox']['sandboxID']}")
        assert outcome["memory"], outcome["reason"]


@pytest.mark.once
def test_a_failed_checkpoint_leaves_the_source_running(server, sandbox):
    value(sandbox, f"x = 1; {UNSAVABLE}")
    path = f"/sandboxes/{sandbox.sandbox_id}"

    refusal = server.api.post(f"{path}/fork", json={"memory": True})
    assert refusal.status_code == 400 and "CRIU failed" in refusal.text
    [outcome] = server.api.post(f"{path}/fork", json={}).json()
    server.api.delete(f"/sandboxes/{outcome['sandbox']['sandboxID']}")
    assert outcome["memory"] is False and "CRIU failed" in outcome["reason"]
    assert value(sandbox, "x") == "1"

    sandbox.pause()
    wait_until(lambda: "stays in memory" in log_of(server, sandbox), interval=0.1)
    assert value(sandbox.connect(), "x") == "1"


@pytest.mark.once
def test_a_paused_sandbox_moves_to_disk_and_has_its_processes_after_a_reboot(start_server):
    server = start_server(*criu_flags(), "--pause-to-disk", "1s", "--max-sandboxes", "1")
    box = server.create()
    value(box, "import random; random.seed(1); state = random.getstate(); open('file', 'w').write('kept')")
    start_counter(box)
    move_to_disk(server, box)
    assert cgroups_of(box.sandbox_id) == []

    reboot(server, [])
    other = server.create()
    assert server.api.post(f"/sandboxes/{box.sandbox_id}/connect", json={"timeout": 60}).status_code == 429
    other.kill()
    reply = server.api.post(f"/sandboxes/{box.sandbox_id}/connect", json={"timeout": 600}).json()
    assert (reply["freshProcesses"], reply["bootCount"]) == (False, 1)
    assert value(box, "random.getstate() == state, open('file').read()") == "(True, 'kept')"
    assert visit(server, box).text == "2"


def test_a_sandbox_on_disk_can_be_forked_woken_by_traffic_and_resumed_without_memory(server, fork):
    box = server.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    value(box, "x = 1")
    move_to_disk(server, box)
    assert value(fork(box)[0], "x") == "1"
    assert cgroups_of(box.sandbox_id) == []
    assert value(box, "x") == "1"

    move_to_disk(server, box)
    reply = server.api.post(f"/sandboxes/{box.sandbox_id}/connect", json={"timeout": 600, "memory": False}).json()
    assert reply["freshProcesses"] is True
    assert box.run_code("x").error.name == "NameError"


@pytest.mark.once
def test_a_connection_that_the_server_closed_during_the_pause_is_restored(start_server):
    server = start_server(*criu_flags())
    box = server.create()
    waiting = box.commands.run("until [ -e go ]; do sleep 0.05; done; echo went", background=True, timeout=0)
    box.pause()
    server.restart(*criu_flags(), "--pause-to-disk", "1s")
    wait_until(lambda: "Moved to disk" in log_of(server, box), "the move to disk", interval=0.1)

    reply = server.api.post(f"/sandboxes/{box.sandbox_id}/connect", json={"timeout": 600}).json()
    assert reply["freshProcesses"] is False, log_of(server, box)
    handle = box.commands.connect(waiting.pid)
    box.files.write("go", "")
    assert handle.wait().stdout == "went\n"


@pytest.mark.once
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [(lambda image: image.write_text("damaged"), "CRIU failed"), (os.mkfifo, "CRIU hung")],
    ids=["failure", "hang"],
)
def test_processes_that_cannot_be_restored_cost_no_file(server, sandbox, spoil, reason):
    value(sandbox, "open('file', 'w').write('kept')")
    move_to_disk(server, sandbox)
    image = server.state_dir / "sandboxes" / sandbox.sandbox_id / "memory/pstree.img"
    image.unlink()
    spoil(image)

    reply = server.api.post(f"/sandboxes/{sandbox.sandbox_id}/connect", json={"timeout": 600}).json()
    assert reply["freshProcesses"] is True
    assert sandbox.files.read("file") == "kept"
    assert f"could not be restored: {reason}" in log_of(server, sandbox)


def test_a_start_command_runs_once_for_all_sandboxes_of_a_template(server):
    start = "cat /proc/sys/kernel/random/uuid >> starts; exec python3 -m http.server 8123"
    Template.build(Template().from_template("host").set_start_cmd(start, wait_for_port(8123)), "started")
    boxes = [server.create("started") for _ in range(2)]
    [starts] = {output(box, "curl -sf localhost:8123/starts") for box in boxes}
    assert len(starts.splitlines()) == 1

    server.api.post(f"/sandboxes/{boxes[0].sandbox_id}/pause", json={"memory": False}).raise_for_status()
    assert len(output(boxes[0].connect(), "curl -sf localhost:8123/starts").splitlines()) == 2
    for box in boxes:
        box.kill()
    server.api.delete("/templates/started").raise_for_status()


def test_without_criu_a_copy_says_why_it_has_files_only(start_server):
    server = start_server()
    source = server.create()
    reply = server.api.post(f"/sandboxes/{source.sandbox_id}/snapshots", json={}).json()
    assert reply["memory"] is False and "--criu none" in reply["reason"]
    with pytest.raises(SandboxException, match='cannot honour "memory".*--criu none'):
        source.create_snapshot(mode="full")

    for copy in source.fork()[0], server.create(reply["snapshotID"]):
        assert "Only the files were copied" in stderr(copy.run_code("1"))
        assert stderr(copy.run_code("1")) == ""
    finding = host_findings()["snapshots and forks"]
    assert finding["status"] == "weak" and "files, but no processes" in finding["detail"]


@pytest.mark.once
def test_a_criu_that_does_not_work_is_found_out_by_a_trial(start_server, state_dir):
    criu_flags()
    broken = ("--criu", shutil.which("false"))
    findings = json.loads(run_cubby("doctor", "--json", "--state-dir", state_dir, *broken).stdout)
    assert any(each["status"] == "weak" and "CRIU does not work" in each["detail"] for each in findings)

    server = start_server(*broken)
    [outcome] = server.api.post(f"/sandboxes/{server.create().sandbox_id}/fork", json={}).json()
    assert outcome["memory"] is False and "CRIU does not work" in outcome["reason"]
