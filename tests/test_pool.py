"""Sandboxes that were started ahead of time: nobody can tell them from others, and they hold on to nothing."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b_code_interpreter import Sandbox

from support import run_cubby, sites, wait_until
from support.cells import stdout
from support.confinement import cgroups_of, output
from support.faults import kill_and_wait, monitor_pid, recorded_guest_pid
from support.host import ISOLATION
from support.images import stored_layers
from support.network import fetch

DEBUG = ("--log-level", "debug")
STEADY_COUNT = 3
BARE = {"templateID": "code-interpreter-v1"}
IMPORT = "import numpy"
LOADED = "import sys; 'numpy' in sys.modules"
LOOK_AROUND = """
env | grep -v ^E2B_SANDBOX_ID= | sort; id; pwd; umask; ulimit -a; nproc; cat /etc/resolv.conf
cat /sys/fs/cgroup/memory/memory.limit_in_bytes /sys/fs/cgroup/workload/memory.max 2>/dev/null
df --output=size / /dev/shm; grep -E '^(Cap|Seccomp)' /proc/self/status; cut -d' ' -f5,6 /proc/self/mountinfo
grep -lx python3 /proc/[0-9]*/comm; true
"""
LOOK_FROM_CELL = """
import os, sys
variables = sorted(item for item in os.environ.items() if item[0] != "E2B_SANDBOX_ID")
print(variables, os.getuid(), os.getgid(), os.getcwd(), sys.path, sys.dont_write_bytecode, dir())
"""

needs_numpy = pytest.mark.skipif(
    subprocess.run(["/usr/bin/python3", "-c", "import importlib.util as u; assert u.find_spec('numpy')"]).returncode,
    reason="the host has no numpy",
)


@pytest.fixture(scope="module")
def host_port(tmp_path_factory):
    with sites.serving_on_loopback(sites.Web(tmp_path_factory.mktemp("www"))) as port:
        yield port


@pytest.fixture(scope="module")
def server(start_module_server, host_port):
    return start_module_server(*DEBUG, "--host-port", host_port)


@pytest.fixture(autouse=True)
def _without_earlier_pools(server):
    server.restart()


def folders(server):
    return {folder.name for folder in (server.state_dir / "sandboxes").iterdir()}


def announced(server, what):
    return re.findall(rf"spare sandbox (\w+) {what}", server.log())


def fill_pool(server, *template, cell=None, **options):
    """Makes the shape steady. Returns its first sandbox, which is a cold one, and the ids of its two spares."""
    what = "has a kernel" if cell else "is ready"
    earlier = set(announced(server, "is ready"))
    sandboxes = [server.create(*template, **options) for _ in range(STEADY_COUNT)]
    for sandbox in sandboxes if cell else []:
        assert not sandbox.run_code(cell).error
    wait_until(lambda: len(set(announced(server, what)) - earlier) >= 2, "two spares")
    return sandboxes[0], set(announced(server, what)) - earlier


def claim(server, spares, *template, **options):
    sandbox = server.create(*template, **options)
    assert sandbox.sandbox_id in spares
    return sandbox


def history(server, sandbox):
    entries = server.api.get(f"/v2/sandboxes/{sandbox.sandbox_id}/logs").json()["logs"]
    return [re.sub(r"\d+", "N", entry["message"]) for entry in entries]


def changes(server, sandbox):
    return server.api.get(f"/sandboxes/{sandbox.sandbox_id}/changes").json()


def test_a_spare_is_like_a_cold_sandbox(server):
    options = {"envs": {"GIVEN": "at the claim"}}
    cold, spares = fill_pool(server, **options)
    assert server.api.get(f"/sandboxes/{min(spares)}").status_code == 404
    assert spares.isdisjoint(entry["sandboxID"] for entry in server.api.get("/v2/sandboxes").json())

    pooled = claim(server, spares, **options)
    assert history(server, pooled) == history(server, cold)
    assert changes(server, pooled) == changes(server, cold)
    assert output(pooled, LOOK_AROUND) == output(cold, LOOK_AROUND)
    assert output(pooled, "echo $E2B_SANDBOX_ID") == pooled.sandbox_id
    assert pooled.get_info().started_at > cold.get_info().started_at
    assert min(sample.timestamp for sample in wait_until(pooled.get_metrics)).timestamp() >= int(
        pooled.get_info().started_at.timestamp()
    )

    pooled.files.write("kept", "over a restart")
    pooled.pause(mode="filesystem")
    server.restart()
    assert output(pooled.connect(), "cat kept; echo $GIVEN") == "over a restartat the claim"


def test_a_spare_is_used_once_and_knows_nothing_of_earlier_sandboxes(server):
    _, spares = fill_pool(server, envs={"TOKEN": "an earlier secret"})
    with ThreadPoolExecutor(6) as threads:
        sandboxes = list(threads.map(lambda _: server.create(), range(6)))
    ids = {sandbox.sandbox_id for sandbox in sandboxes}
    assert len(ids) == 6 and spares <= ids
    seen = [
        output(box, "echo $TOKEN; ls /tmp; touch /tmp/used; cat /proc/sys/kernel/random/boot_id") for box in sandboxes
    ]
    assert len(set(seen)) == 6 and all(len(text.split()) == 1 for text in seen)


def test_a_spare_gets_the_network_policy_of_its_claim(server, host_port):
    _, spares = fill_pool(server)
    url = f"http://host.cubby.internal:{host_port}/"
    assert fetch(claim(server, spares), url)
    assert fetch(claim(server, spares, allow_internet_access=False), url) is None


@pytest.mark.parametrize("other", [{"diskSizeMB": 64}, {"user": "root"}, {"envVars": {"TZ": "EST"}}])
def test_a_spare_goes_only_to_a_sandbox_of_its_shape(server, other):
    _, spares = fill_pool(server)
    assert server.create_with(**other).sandbox_id not in spares
    claim(server, spares)


LIMITS = [
    {"memoryMB": 128, "cpuCount": 1, "maxProcesses": 20},
    {"memoryMB": 1000, "cpuCount": min(len(os.sched_getaffinity(0)), 2), "maxProcesses": 2000},
]


def limits_in_cgroups(sandbox):
    return {
        str(file.relative_to(folder)): file.read_text()
        for folder in cgroups_of(sandbox.sandbox_id)
        for name in ["*.limit_in_bytes", "*.max", "cpu.cfs_quota_us"]
        for file in folder.rglob(name)
    }


def skip_unless_limits_can_change(sandbox):
    if ISOLATION == "gvisor" or not any(name.endswith("pids.max") for name in limits_in_cgroups(sandbox)):
        pytest.skip("only a host with cgroups, and without gVisor, changes a spare's limits")


@pytest.mark.parametrize(
    ("earlier", "asked"),
    [pytest.param(*LIMITS, id="raised"), pytest.param(*LIMITS[::-1], id="lowered", marks=pytest.mark.vm)],
)
def test_a_spare_gets_the_limits_of_its_claim(server, earlier, asked):
    cold = server.create_with(**asked, envVars={"TZ": "UTC"})
    skip_unless_limits_can_change(cold)
    known = set(announced(server, "is ready"))
    for _ in range(STEADY_COUNT):
        server.create_with(**earlier, envVars={"TZ": "GMT"})
    spares = wait_until(lambda: set(announced(server, "is ready")) - known, "a spare")

    pooled = server.create_with(**asked, envVars={"TZ": "GMT"})
    assert pooled.sandbox_id in spares
    assert limits_in_cgroups(pooled) == limits_in_cgroups(cold)
    look = f"unset TZ; getconf _NPROCESSORS_ONLN; tr , ' ' </sys/devices/system/cpu/online | wc -w; {LOOK_AROUND}"
    assert output(pooled, look) == output(cold, look)

    pooled.pause(mode="filesystem")
    kill_and_wait(monitor_pid(server))
    assert limits_in_cgroups(pooled.connect()) == limits_in_cgroups(cold)


def test_sandboxes_with_limits_of_their_own_share_a_pool(server):
    earlier = set(announced(server, "is ready"))
    for memory in range(200, 200 + STEADY_COUNT):
        skip_unless_limits_can_change(server.create_with(memoryMB=memory))
    spares = wait_until(lambda: set(announced(server, "is ready")) - earlier, "a spare")
    assert server.create_with(memoryMB=300).sandbox_id in spares


def test_an_early_kernel_goes_to_no_sandbox_with_other_limits(server):
    _, spares = fill_pool(server, cell="1")
    assert server.create_with(memoryMB=300).sandbox_id not in spares
    claim(server, spares)


def spares_of(server):
    """Those that were never claimed."""
    return set(announced(server, "is ready")) - set(re.findall(r"sandbox (\w+) was created", server.log()))


def ask_often(server, count):
    """Each waits for a spare, so that the pool never falls short. Returns a sandbox of that shape."""
    first, _ = fill_pool(server)
    for _ in range(count):
        wait_until(lambda: spares_of(server), "a spare", interval=0.005)
        server.api.delete(f"/sandboxes/{server.api.post('/sandboxes', json=BARE).json()['sandboxID']}")
    return first


@pytest.mark.once
def test_a_pool_that_is_asked_often_gets_ready_for_a_burst_but_leaves_room_for_others(start_server):
    server = start_server(*DEBUG, "--pool-memory", "48M")
    ask_often(server, 25)
    wait_until(lambda: len(spares_of(server)) == 6, "a quarter of the budget")
    _, others = fill_pool(server, envs={"TZ": "UTC"})
    assert len(spares_of(server) - others) == 6


@pytest.mark.once
def test_spares_that_were_made_for_a_burst_get_no_kernels(start_server):
    server = start_server(*DEBUG)
    ask_often(server, 15)
    wait_until(lambda: len(spares_of(server)) >= 8, "spares for a burst")
    for _ in range(STEADY_COUNT):
        server.create().run_code("1")
    wait_until(lambda: len(announced(server, "has a kernel")) >= 2, "two kernels")
    # Pools are warmed in the order of their latest refills, so by now the first has had all that it gets.
    _, others = fill_pool(server, cell="1", envs={"TZ": "UTC"})
    assert len(set(announced(server, "has a kernel")) - others) == 2


@pytest.mark.once
def test_a_shape_whose_own_pool_is_empty_still_borrows(start_server):
    server = start_server(*DEBUG)
    skip_unless_limits_can_change(ask_often(server, 15))
    wait_until(lambda: len(spares_of(server)) >= 10, "spares for a burst")
    made = [server.create_with(memoryMB=300) for _ in range(STEADY_COUNT)]
    with ThreadPoolExecutor(7) as threads:
        made += threads.map(lambda _: server.create_with(memoryMB=300), range(7))
    assert {sandbox.sandbox_id for sandbox in made} <= set(announced(server, "is ready"))


def test_a_spare_that_died_is_passed_over(server):
    _, spares = fill_pool(server)
    for spare in spares:
        kill_and_wait(recorded_guest_pid(server, spare))
    assert output(server.create(), "echo alive") == "alive"
    wait_until(lambda: spares.isdisjoint(folders(server)), "the dead spares to go")


def test_spares_outlive_the_monitor(server):
    _, spares = fill_pool(server)
    kill_and_wait(monitor_pid(server))
    assert output(claim(server, spares), "echo alive") == "alive"


def test_an_early_kernel_is_like_a_cold_one(server):
    options = {"envs": {"GIVEN": "at the claim", "TZ": "EST5"}}
    _, spares = fill_pool(server, cell="1", **options)
    pooled, unused = (claim(server, spares, **options) for _ in range(2))
    cold = server.create(**options)
    output(cold, "true")

    first = pooled.run_code(LOOK_FROM_CELL)
    assert stdout(first) == stdout(cold.run_code(LOOK_FROM_CELL)) != ""
    assert first.execution_count == 1
    assert pooled.run_code("import time; os.environ['E2B_SANDBOX_ID'], time.tzname[0]").text == repr(
        (pooled.sandbox_id, "EST")
    )
    assert output(unused, LOOK_AROUND) == output(server.create(**options), LOOK_AROUND)


def is_early(sandbox, cell):
    """Runs the first cell, and tells whether the kernel had been started before the sandbox was asked for."""
    assert not (result := sandbox.run_code(cell)).error, result.error
    return sandbox.run_code("import sys; 'cubby_preload' in sys.modules").text == "True"


@needs_numpy
@pytest.mark.once
def test_imports_are_loaded_only_for_a_cell_that_begins_with_them(server):
    _, spares = fill_pool(server, cell=IMPORT)
    one, other = (claim(server, spares) for _ in range(2))
    one.files.write("data.csv", "1,2")
    assert is_early(one, f"# Some data\nimport os, json\n{IMPORT} as np\nnp.loadtxt('data.csv', delimiter=',')")
    assert other.run_code(LOADED).text == "False"


@needs_numpy
@pytest.mark.once
def test_early_imports_share_no_random_state_and_see_uploaded_code(server):
    _, spares = fill_pool(server, cell=IMPORT)
    draw = f"{IMPORT}, random\nprint(numpy.random.random(), random.random(), hash('a'))"
    one, other = (set(stdout(claim(server, spares).run_code(draw)).split()) for _ in range(2))
    assert len(one | other) == 6

    wait_until(lambda: set(announced(server, "has a kernel")[-2:]).isdisjoint(spares), "two more kernels")
    shadowed = claim(server, announced(server, "has a kernel"))
    shadowed.files.write("numpy.py", "mine = True")
    assert shadowed.run_code(f"{IMPORT}\nnumpy.mine").text == "True"


@pytest.mark.long
def test_early_imports_leave_no_file_behind(server):
    _, spares = fill_pool(server, cell="import pandas, matplotlib.pyplot")
    unused, used = (claim(server, spares) for _ in range(2))
    assert changes(server, unused) == changes(server, server.create(envs={"TZ": "UTC"}))
    assert is_early(used, "import pandas\nfrom matplotlib import pyplot")
    assert used.run_code("pyplot.plot([1, 2]);").results[0].png


@pytest.mark.once
def test_a_tenants_own_python_does_not_run_outside_its_quota(server):
    limited = {"api_key": server.add_key("limited", sandboxes=9)}
    source = Sandbox.create(**{**server.options, **limited}, envs={"TZ": "UTC"})
    snapshot = source.create_snapshot().snapshot_id
    earlier = announced(server, "has a kernel")
    sandboxes = [Sandbox.create(snapshot, **{**server.options, **limited}) for _ in range(STEADY_COUNT)]
    for sandbox in sandboxes:
        sandbox.run_code("1")
    # By the time that a later pool has its kernels, that one would have had some.
    fill_pool(server, cell="1")
    assert len(announced(server, "has a kernel")) == len(earlier) + 2
    for sandbox in [source, *sandboxes]:
        sandbox.kill()
    assert Sandbox.delete_snapshot(snapshot, **{**server.options, **limited})
    wait_until(lambda: not stored_layers(server), "the snapshot's layer to go")


def test_the_pools_keep_to_their_budget(start_server):
    server = start_server(*DEBUG, "--pool-memory", "6M")
    sandboxes = [server.create(envs={"TZ": zone}) for zone in ("EST", "CET", "UTC") for _ in range(STEADY_COUNT)]
    for sandbox in sandboxes[:STEADY_COUNT]:
        sandbox.run_code("1")
    wait_until(lambda: len(announced(server, "is ready")) >= 3, "three spares")
    server.stop()
    assert (len(announced(server, "is ready")), announced(server, "has a kernel")) == (3, [])


def test_the_pool_can_be_turned_off(start_server):
    server = start_server(*DEBUG, "--no-pool")
    made = {server.create().sandbox_id for _ in range(STEADY_COUNT + 2)}
    assert folders(server) == made and "spare" not in server.log()


def test_spares_do_not_keep_a_template(server):
    before = stored_layers(server)
    source = server.create(envs={"TZ": "UTC"})
    source.files.write("marker", "in the snapshot")
    snapshot = source.create_snapshot().snapshot_id
    with server.killing_new_sandboxes():
        _, spares = fill_pool(server, snapshot)
        assert claim(server, spares, snapshot).files.read("marker") == "in the snapshot"
    source.kill()
    server.api.delete(f"/templates/{snapshot}").raise_for_status()
    wait_until(lambda: stored_layers(server) == before and not folders(server), "the layer and its spares to go")


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_spares_end_with_their_server_or_at_recovery(server, ending):
    with server.killing_new_sandboxes():
        _, spares = fill_pool(server)
    getattr(server, ending)()
    if ending == "stop":
        wait_until(lambda: not folders(server), "the spares to go")
    server.start()
    wait_until(lambda: not folders(server) and not any(map(cgroups_of, spares)), "the spares to go")


@pytest.mark.once
def test_spares_do_not_keep_an_on_demand_server(state_dir):
    env = {"CUBBY_STATE_DIR": state_dir, "CUBBY_IDLE_EXIT": "1", "CUBBY_LOG_LEVEL": "debug"}
    made = [run_cubby("create", env=env).stdout.strip() for _ in range(STEADY_COUNT)]
    wait_until(lambda: "is ready" in (state_dir / "server.log").read_text(), "a spare")
    assert run_cubby("kill", *made, env=env).returncode == 0
    wait_until(lambda: not (state_dir / "monitor/socket").exists(), "the server and the monitor to exit")
    assert list((state_dir / "sandboxes").iterdir()) == []
