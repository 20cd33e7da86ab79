"""Copies of the host's folders, and writing their changes back."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from e2b_code_interpreter import Sandbox

from support import IS_ROOT, run_cubby, wait_until
from support.faults import crash, monitor_pid
from support.folders import create_with_mounts, host_mount, owners, request_mounts, shell

ME = (os.getuid(), os.getgid())


@pytest.fixture
def folder(allowed):
    path = Path(tempfile.mkdtemp(dir=allowed))
    (path / "sub").mkdir()
    for name in ["edit", "keep", "remove", "sub/inner"]:
        (path / name).write_text(f"{name}\n")
    (path / "keep").chmod(0o600)
    (path / "link").symlink_to("keep")
    return path


@pytest.fixture
def outside(allowed):
    path = Path(tempfile.mkdtemp(dir=allowed))
    (path / "inner").write_text("sub/inner\n")
    return path


@pytest.fixture
def copy(mounting, folder):
    return create_with_mounts(mounting, host_mount(folder, "copy"))


def contents(folder):
    def describe(path):
        if path.is_symlink():
            return f"-> {os.readlink(path)}"
        return path.read_text() if path.is_file() else None

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def diff(server, sandbox, *words):
    return run_cubby("diff", sandbox.sandbox_id, *words, env=server.variables)


def apply(server, sandbox):
    result = diff(server, sandbox, "--apply")
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def refusal(server, sandbox, *folders):
    """Why the changes are not applied, once it is seen that none was."""
    before = [contents(folder) for folder in folders]
    result = diff(server, sandbox, "--apply")
    assert result.returncode == 1
    assert [contents(folder) for folder in folders] == before
    return result.stderr


def test_a_copy_is_the_users_and_neither_side_sees_the_others_changes(mounting, folder):
    os.mkfifo(folder / "pipe")
    (folder / "edit").chmod(0o4755)
    (folder / ".wh.odd 日\n").write_text("odd\n")
    os.utime(folder / "keep", (1, 1234567890))
    before = contents(folder)
    sandbox = create_with_mounts(mounting, host_mount(folder, "copy", "/tmp/in/work"))
    script = "cd /tmp/in/work; stat -c '%U %a %Y' keep; stat -c %a edit /tmp; cat link .wh*; test ! -e pipe"
    assert shell(sandbox, script) == "user 600 1234567890\n755\n1777\nkeep\nodd\n"
    shell(sandbox, "cd /tmp/in/work; echo x > edit; rm -r sub; touch new")
    assert contents(folder) == before
    (folder / "keep").write_text("later")
    assert sandbox.files.read("/tmp/in/work/keep") == "keep\n"


def test_a_copy_hides_the_templates_folder_and_may_be_roots(mounting, folder):
    sandbox = create_with_mounts(mounting, host_mount(folder / "sub", "copy", "/usr/local/share"), user="root")
    assert shell(sandbox, "cd /usr/local/share; stat -c '%n %U' *; echo x > inner") == "inner root\n"
    assert apply(mounting, sandbox) == ["M /usr/local/share/inner"]
    assert contents(folder / "sub") == {"inner": "x\n"}


def test_what_cannot_be_copied_is_refused(mounting, folder):
    (folder / "large").write_bytes(os.urandom(9 << 20))
    for mount, members, status, reason in [
        (host_mount(folder, "copy"), {"diskSizeMB": 8}, 413, "--disk"),
        (host_mount(folder / "sub", "copy", "/usr/share/x"), {}, 400, "the host's"),
        (host_mount(folder / "sub", "copy", "/etc/passwd/x"), {}, 400, "a file or a link"),
        (host_mount(folder / "link", "copy"), {}, 400, "has a link"),
        (host_mount("/var/tmp", "copy"), {}, 403, "--allow-mount"),
    ]:
        reply = request_mounts(mounting, mount, **members)
        assert (reply.status_code, reason in reply.text) == (status, True), reply.text


def test_changes_are_listed_and_applied(mounting, folder, copy):
    shell(
        copy,
        """cd /work; echo edited > edit; rm remove; mkdir remove; touch remove/f; rm -r sub; echo file > sub
        ln -sfn edit link; sudo mkdir -p new/deep; echo x | sudo tee new/deep/f; sudo chmod 4755 new/deep/f
        touch keep ~/elsewhere""",
    )
    listed = diff(mounting, copy, "/work").stdout.splitlines()
    assert listed[:3] == ["M /work/edit", "M /work/link", "A /work/new/"]
    shell(copy, "mkfifo /work/pipe")
    assert apply(mounting, copy) == listed
    assert contents(folder) == {
        "edit": "edited\n",
        "keep": "keep\n",
        "link": "-> edit",
        "sub": "file\n",
        "remove": None,
        "remove/f": "",
        "new": None,
        "new/deep": None,
        "new/deep/f": "x\n",
    }
    assert stat.S_IMODE((folder / "new/deep/f").stat().st_mode) == 0o755
    assert owners(folder) == {ME}


RELAY = """
import itertools, os
for number in range(200):
    open(f"baton-{number}-0", "w").close()
print("running", flush=True)
for lap in itertools.count():
    for number in range(200):
        os.rename(f"baton-{number}-{lap}", f"baton-{number}-{lap + 1}")
"""


def test_what_is_applied_is_of_one_moment(mounting, folder, copy):
    copy.files.write("/tmp/relay.py", RELAY)
    relay = copy.commands.run("python3 /tmp/relay.py", cwd="/work", background=True)
    next(iter(relay))
    for _ in range(2):
        apply(mounting, copy)
        assert sorted(int(path.name.split("-")[1]) for path in folder.glob("baton-*")) == list(range(200))
    assert relay.kill()


def test_a_paused_sandbox_stays_paused_through_an_apply(mounting, folder, copy):
    shell(copy, "echo edited > /work/edit")
    copy.pause()
    assert apply(mounting, copy) == ["M /work/edit"]
    assert copy.get_info().state == "paused"
    assert shell(copy.connect(), "cat /work/edit") == (folder / "edit").read_text() == "edited\n"


def test_the_places_of_mounts_are_no_changes(mounting, folder, outside):
    places = ["/srv/in/data", "/work/in/data"]
    sandbox = create_with_mounts(
        mounting, host_mount(folder, "copy"), *(host_mount(outside, "ro", place) for place in places)
    )
    assert diff(mounting, sandbox).stdout == ""
    assert apply(mounting, sandbox) == []


def test_each_apply_goes_on_from_the_last_even_after_a_crash(start_server, allowed, folder):
    private = start_server("--allow-mount", allowed)
    sandbox = create_with_mounts(private, host_mount(folder, "copy"))
    original = contents(folder)
    shell(sandbox, "cd /work; echo 1 > edit; echo 1 > new; rm -r sub")
    apply(private, sandbox)
    assert apply(private, sandbox) == []
    crash(private, monitor_pid(private))
    private.start()
    shell(sandbox, "cd /work; echo edit > edit; rm new; mkdir sub; echo sub/inner > sub/inner")
    assert private.api.post(f"/sandboxes/{sandbox.sandbox_id}/pause", json={"memory": False}).status_code == 204
    assert apply(private, sandbox) == ["M /work/edit", "D /work/new", "A /work/sub/", "A /work/sub/inner"]
    assert contents(folder) == original


@pytest.mark.parametrize(
    ("in_sandbox", "on_host", "name"),
    [
        ("echo box > edit", "echo EDIT > edit", "edit"),
        ("echo box > edit", "rm edit", "edit"),
        ("rm edit", "echo host > edit", "edit"),
        ("echo box > new", "echo host > new", "new"),
        ("rm -r sub", "touch sub/precious", "sub"),
        ("touch sub/new", "rm -r sub", "sub/new"),
    ],
)
def test_a_change_on_both_sides_stops_it_before_anything_is_written(mounting, folder, copy, in_sandbox, on_host, name):
    shell(copy, f"cd /work; touch a z; {in_sandbox}")
    subprocess.run(["sh", "-ec", on_host], cwd=folder, check=True)
    assert f"stopped at {name}: it has changed on the host" in refusal(mounting, copy, folder)


def test_other_changes_on_the_host_stay_and_equal_ones_are_no_conflict(mounting, folder, copy):
    shell(copy, "cd /work; echo same > edit; touch sub/box")
    for name in ["edit", "keep", "sub/host"]:
        (folder / name).write_text("same\n")
    expected = {**contents(folder), "sub/box": ""}
    assert apply(mounting, copy) == ["A /work/sub/box"]
    assert contents(folder) == expected


def test_a_link_on_the_host_leads_no_write_outside(mounting, folder, outside, copy):
    shell(copy, "echo box > /work/sub/inner")
    (folder / "sub").rename(folder / "moved")
    (folder / "sub").symlink_to(outside)
    assert "stopped at sub/inner" in refusal(mounting, copy, folder, outside)

    (folder / "sub").unlink()
    (folder / "sub").mkdir()
    os.link(outside / "inner", folder / "sub/inner")
    assert apply(mounting, copy) == ["M /work/sub/inner"]
    assert contents(outside) == {"inner": "sub/inner\n"}


def test_a_link_that_was_applied_leads_no_later_write_outside(mounting, folder, outside, copy):
    shell(copy, f"cd /work; ln -s {outside} door; ln -s {outside}/inner window")
    apply(mounting, copy)
    shell(copy, "cd /work; rm door window; mkdir door; echo box | tee door/inner window")
    apply(mounting, copy)
    assert (contents(folder)["door/inner"], contents(folder)["window"]) == ("box\n", "box\n")
    assert contents(outside) == {"inner": "sub/inner\n"}


def test_a_copy_that_is_gone_does_not_empty_the_folder(mounting, folder, copy):
    shell(copy, "sudo mv /work /moved; sudo ln -s /etc /work")
    assert "no folder /work" in refusal(mounting, copy, folder)
    shell(copy, "sudo rm /work; sudo mkdir /work; sudo cp -p /moved/keep /work")
    apply(mounting, copy)
    assert contents(folder) == {"keep": "keep\n"}


def test_there_must_be_a_copy_to_apply(mounting, folder, copy):
    assert "no PATH" in diff(mounting, copy, "/work/sub", "--apply").stderr
    assert ":copy" in refusal(mounting, create_with_mounts(mounting, host_mount(folder, "ro")))


def test_a_fork_keeps_the_mounts_and_can_apply(mounting, folder, outside):
    sandbox = create_with_mounts(mounting, host_mount(folder, "copy"), host_mount(outside, "rw", "/work/sub"))
    shell(sandbox, "umask 077; echo parent > /work/new; echo private > ~/own")
    [forked] = mounting.api.post(f"/sandboxes/{sandbox.sandbox_id}/fork", json={}).json()
    child = Sandbox.connect(forked["sandbox"]["sandboxID"], **mounting.options)
    assert shell(child, "echo child > /work/edit; echo shared > /work/sub/inner; cat ~/own") == "private\n"
    assert apply(mounting, child) == ["M /work/edit", "A /work/new"]
    assert [contents(folder)[name] for name in ("edit", "new", "sub/inner")] == ["child\n", "parent\n", "sub/inner\n"]
    assert contents(outside) == {"inner": "shared\n"}


def test_a_fork_goes_on_from_what_its_source_applied(mounting, folder, copy):
    shell(copy, "cd /work; echo parent > edit; touch new; rm remove")
    apply(mounting, copy)
    [child] = copy.fork()
    [grandchild] = child.fork()
    shell(grandchild, "cd /work; echo grandchild > edit; rm new; echo remove > remove")
    assert apply(mounting, grandchild) == ["M /work/edit", "D /work/new", "A /work/remove"]
    assert [contents(folder).get(name) for name in ("edit", "new", "remove")] == ["grandchild\n", None, "remove\n"]
    shell(child, "echo child > /work/edit")
    assert "changed on the host too" in refusal(mounting, child, folder)

    inherited = mounting.state_dir / "monitor/applied"
    assert any(inherited.iterdir())
    for sandbox in child, grandchild:
        sandbox.kill()
    wait_until(lambda: not any(inherited.iterdir()))


def test_a_snapshot_has_the_copy_but_no_mount(mounting, folder, outside):
    sandbox = create_with_mounts(mounting, host_mount(folder, "copy"), host_mount(outside, "ro", "/shared"))
    shell(sandbox, "umask 077; echo private > ~/own")
    restored = mounting.create(sandbox.create_snapshot().snapshot_id)
    assert shell(restored, "cat /work/keep ~/own; stat -c %U:%G ~/own; ls /shared") == "keep\nprivate\nuser:user\n"
    assert ":copy" in refusal(mounting, restored, folder)


@pytest.mark.skipif(not IS_ROOT, reason="only root can mount another user's folder for writing")
def test_roots_server_has_only_the_owners_rights(mounting, folder):
    for path in [folder, folder / "edit"]:
        os.chown(path, 4321, 4322)
    assert "keep: Permission denied" in request_mounts(mounting, host_mount(folder, "copy")).text
    (folder / "keep").unlink()
    sandbox = create_with_mounts(mounting, host_mount(folder, "copy"))
    shell(sandbox, "mkdir /work/new; touch /work/new/file; ln -s x /work/new/link")
    apply(mounting, sandbox)
    assert owners(folder / "new") == {(4321, 4322)}
    shell(sandbox, "touch /work/sub/file")
    assert "Permission denied" in refusal(mounting, sandbox, folder)


def test_the_state_folder_is_neither_copied_nor_written(state_dir):
    def local(*args):
        return run_cubby(*args, env={"CUBBY_STATE_DIR": state_dir})

    sandbox_id = local("create", "--mount", f"{state_dir.parent}:/work:copy").stdout.strip()
    assert local("exec", sandbox_id, "sh", "-ec", "mkdir /work/state; touch /work/state/planted").returncode == 0
    assert "state folder" in local("diff", "--apply", sandbox_id).stderr
    assert not (state_dir / "planted").exists()


def test_no_copy_is_left_once_all_is_killed(folder, state_dir):
    options = ["--state-dir", state_dir]
    created = run_cubby("create", *options, "--mount", f"{folder}:/work:copy")
    assert run_cubby("fork", *options, created.stdout.strip()).returncode == 0
    assert run_cubby("stop", "--kill", *options).returncode == 0
    assert [path.name for path in state_dir.glob("layers/*") if not path.name.startswith("host")] == []
