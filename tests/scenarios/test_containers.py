"""--cgroup, --all, namespaces and labels. --all runs only in a PID namespace of the test's own."""

import json
import os
import shlex
import signal
import time
from pathlib import Path

import pytest
from lab import Recording, in_namespaces, need, own_cgroup, wait_for

import heat_reader
from harness import folded, stackheat

MS = 1_000_000


def serving(lab, command):
    process = lab.popen(command, as_root=True)
    assert process.stdout.readline() == "ready\n"
    return process


def stop(*processes):
    for process in processes:
        process.kill()
        process.wait()


def pids_named(lab, name):
    threads = (sample[1] for sample in heat_reader.read(lab.heat.read_bytes()).samples)
    return {thread[0] for thread in threads if name in thread}


def from_private_tmpfs(lab):
    """A script's start: ./private/app is then there for its own mount namespace alone."""
    (lab.folder / "private").mkdir()
    return f"mount -t tmpfs none private; cp {lab.build('outside.c')} private/app; "


def test_a_deleted_program_in_namespaces_of_its_own(lab):
    lab.require_bpf()
    script = from_private_tmpfs(lab) + "exec private/app serves_deleted private/app"
    outer = serving(lab, in_namespaces(script))
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    lab.run("bpf", "record", "--no-report", "-p", pid, "--duration", "0.3s")
    recording = Recording(lab.heat)
    assert recording.share("^;app;_start;.*;main;serves_deleted;.*serve;") > 0.95
    assert not recording.warnings and pids_named(lab, "app") == {pid}


def test_a_container_whose_first_thread_has_ended(lab):
    lab.require_bpf()
    with own_cgroup(lab.folder.name) as (_, enter):
        script = enter + from_private_tmpfs(lab) + "exec private/app serves_headless"
        target = serving(lab, [need("unshare"), "--mount", "sh", "-ec", script])
        try:
            wait_for(lambda: not Path(f"/proc/{target.pid}/exe").exists())
            lab.run("bpf", "record", "--no-report", "-p", target.pid, "--duration", "0.2s")
        finally:
            stop(target)
    assert Recording(lab.heat).share(";start_thread;serve_alone;.*serve;") > 0.9
    assert folded(lab.heat, "--label", f"cgroup=/{lab.folder.name}") == folded(lab.heat)


def test_the_proc_of_another_pid_namespace_is_refused(lab):
    lab.require_bpf()
    record = [lab.workshop.stackheat, "record", "-p", 1, "--duration", "0.1s"]
    recorder = lab.popen([need("unshare"), "--pid", "--fork", *record], as_root=True)
    assert "/proc is not that of this PID namespace" in lab.finish(recorder, status=1).stderr


def test_a_shifted_clock_leaves_the_timer_engine(lab):
    lab.require_bpf()
    if not Path("/proc/self/timens_offsets").exists():
        pytest.skip("this kernel has no time namespaces")
    shift = [need("unshare"), "--time", "--monotonic", 100_000, "--fork"]
    record = [lab.workshop.stackheat, "record", "--wall", "--no-report", "--"]
    command = [*shift, *record, lab.build("outside.c"), "serves_briefly", 50]
    recording = Recording(lab.heat, lab.finish(lab.popen(command, as_root=True)))
    assert "time namespace" in recording.warnings and recording.amount(";serve;")
    assert 50 * MS <= sum(folded(lab.heat, "--value", "wall-time").values()) < 120_000 * MS


@pytest.mark.parametrize("engine", ["bpf", "perf"])
def test_all_within_a_pid_namespace_is_that_namespace(lab, engine):
    lab.require_bpf()
    program = lab.build("outside.c")
    serving(lab, [lab.copy(program, "outsider"), "serves"])
    record = f"{lab.workshop.stackheat} record --engine {engine} --no-report --metrics --all"
    script = f"{program} serves >/dev/null & echo $!; {record} --duration 0.4s"
    result = lab.finish(lab.popen(in_namespaces(script), as_root=True))
    recording = Recording(lab.heat)
    assert {stack.split(";")[0] for stack in recording.stacks} <= {"outside", "stackheat", "sh"}
    assert recording.share(";main;serves;serve;", of="^;outside;") > 0.9
    assert pids_named(lab, "outside") == {int(result.stdout)}


def test_a_pid_that_an_outsider_has_taken_is_not_followed(lab):
    lab.require_bpf()
    program = lab.build("outside.c")
    script = f"""
        mkfifo go pid
        sh -c 'read _ <go; {program} serves_briefly 100 & wait; echo $! >pid; read _ <go' &
        {lab.workshop.stackheat} record --wall --no-report -p $! &
        until [ -e profile.heat ]; do sleep 0.02; done
        echo >go; {program} takes_pid $(cat pid); echo >go; wait $!"""
    lab.finish(lab.popen(in_namespaces(script), as_root=True))
    recording = Recording(lab.heat)
    assert recording.amount(";serve;") > 70 * MS and not recording.amount("intrude")
    assert recording.amount("^;outside;") < 150 * MS


@pytest.mark.parametrize(
    ("version", "flags"),
    [(2, []), (1, []), (2, ["--wall", "--metrics"]), (2, ["--engine", "perf"])],
    ids=["v2", "v1", "wall", "perf"],
)
def test_a_cgroup_is_recorded_without_the_rest(lab, version, flags):
    lab.require_bpf()
    program = lab.build("outside.c")
    with own_cgroup(lab.folder.name, "cpu") as (folders, _):
        of_version = [f for f in folders if (f / "cgroup.controllers").exists() == (version == 2)]
        folder = of_version[0] if of_version else pytest.skip(f"no cgroup v{version} is mounted")
        enter = f"echo $$ >{folder}/below/cgroup.procs; "
        (folder / "below").mkdir()
        inside = serving(lab, ["sh", "-c", f"{enter} exec {lab.copy(program, 'inside')} serves"])
        outside = serving(lab, [lab.copy(program, "outside"), "serves"])
        # Each comes in, runs a program that only its own mount namespace has, and is gone.
        brief = shlex.quote(f"{enter} exec private/app serves_briefly 3")
        script = from_private_tmpfs(lab) + f"for _ in $(seq 30); do sh -c {brief}; done; sleep 0.2"
        try:
            recorder = lab.start("root", "record", "--no-report", *flags, "--cgroup", folder)
            wait_for(lab.heat.exists)
            lab.finish(lab.popen([need("unshare"), "--mount", "sh", "-ec", script], as_root=True))
            recorder.send_signal(signal.SIGINT)
            recording = Recording(lab.heat, lab.finish(recorder))
        finally:
            stop(inside, outside)
            (folder / "below").rmdir()
    for value in recording.info["values"]:
        stacks = folded(lab.heat, "--value", value["name"])
        assert {stack.split(";")[0] for stack in stacks} <= {"inside", "app", "sh", "[unknown]"}
    assert recording.share(";main;serves;serve;", of="^;inside;") > 0.9
    if "perf" not in flags:
        assert recording.amount("^;app;_start;.*;serve;") > 40 * MS
        assert not recording.amount(r"^;app;\[truncated\];app\+")
        labelled = folded(lab.heat, "--label", f"cgroup=/{folder.name}/below")
        assert {stack.split(";")[0] for stack in labelled} >= {"inside", "app"}


def test_a_threaded_cgroup_is_recorded_until_another_takes_its_name(lab):
    lab.require_bpf()
    with own_cgroup(lab.folder.name) as ((top,), enter):
        target = serving(
            lab, ["sh", "-c", f"{enter} exec {lab.build('outside.c')} serves_headless"]
        )
        thread = os.listdir(f"/proc/{target.pid}/task")[-1]
        folder = top / "workers"
        folder.mkdir()
        try:
            (folder / "cgroup.type").write_text("threaded")
            (folder / "cgroup.threads").write_text(thread)
            recorder = lab.start("bpf", "record", "--no-report", "--cgroup", folder)
            maps = Path(f"/proc/{recorder.pid}/maps")
            wait_for(lambda: "/outside\n" in maps.read_text() or recorder.poll())
            time.sleep(0.2)
            recorder.send_signal(signal.SIGSTOP)
            stop(target)
            folder.rmdir()
            folder.mkdir()
            recorder.send_signal(signal.SIGCONT)
            assert Recording(lab.heat, lab.finish(recorder)).amount(";serve_alone;.*serve;")
        finally:
            stop(target)
            folder.rmdir()


def annotated(**annotations):
    return {
        "annotations": {f"io.kubernetes.{k}".replace("_", "-"): v for k, v in annotations.items()}
    }


# For each runtime: the cgroup of a container, a file as it writes it, and the name in there.
RUNTIMES = [
    ("docker-ID.scope", "/var/lib/docker/containers/ID/config.v2.json", {"Name": "/web"}, "web"),
    ("cri-containerd-ID.scope",
     "/run/containerd/io.containerd.runtime.v2.task/k8s.io/ID/config.json",
     annotated(**{"cri.sandbox_name": "shop-0", "cri.container_name": "cart"}), "shop-0/cart"),
    ("crio-ID.scope", "/run/containers/storage/overlay-containers/ID/userdata/config.json",
     annotated(**{"pod.name": "db-0", "container.name": "pg"}), "db-0/pg"),
    ("libpod-ID.scope", "/var/lib/containers/storage/overlay-containers/containers.json",
     [{"id": "0", "names": ["other"]}, {"id": "ID", "names": ["cache"]}], "cache"),
    ("ID", "/var/lib/docker/containers/ID/config.v2.json", ["damaged"], "444444444444"),
    ("crio-conmon-ID.scope", "/run/unused", {}, "[host]"),
    ("plain.service", "/run/unused", {}, "[host]"),
]  # fmt: skip


def test_containers_are_named_from_the_files_of_their_runtimes(lab):
    lab.require_bpf()
    with own_cgroup(lab.folder.name) as ((top,), _):
        script, groups = "mount -t tmpfs none /run; mount -t tmpfs none /var/lib; ", []
        for number, (cgroup, path, content, _) in enumerate(RUNTIMES):
            groups.append(top / cgroup.replace("ID", str(number) * 64))
            groups[-1].mkdir()
            write = f"mkdir -p $(dirname {path}); echo {shlex.quote(json.dumps(content))} >{path}; "
            script += write.replace("ID", str(number) * 64)
        run = f"echo $$ >$0/cgroup.procs; exec {lab.build('outside.c')} serves_briefly 40"
        command = f"for g in {shlex.join(map(str, groups))}; do sh -c {shlex.quote(run)} $g; done"
        script += (
            f"{lab.workshop.stackheat} record --wall --no-report -- sh -c {shlex.quote(command)}"
        )
        try:
            lab.finish(lab.popen([need("unshare"), "--mount", "sh", "-ec", script], as_root=True))
        finally:
            for group in groups:
                group.rmdir()

    def containers(*filters):
        stacks = folded(lab.heat, "--by", "container", "--focus", "^serve$", *filters)
        return {stack.split(";outside;")[0] for stack in stacks}

    names = {name for *_, name in RUNTIMES}
    assert containers() == containers("--value", "wall-time") == names
    assert containers("--label", f"container id={'3' * 64}") == {"cache"}
    assert containers("--label", "systemd unit=plain.service") == {"[host]"}
    top = json.loads(stackheat("top", lab.heat, "--by", "container", "--json").stdout)
    assert {row["container"] for row in top["functions"] if row["name"] == "serve"} == names


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--cgroup", "/no/such.service"], 1, "no cgroup"),
        (["--cgroup", "/x", "--all"], 2, "only one"),
        (["--idle", "--", "true"], 2, "--all"),
        (["--engine", "bpf", "--", "true"], 125, "bpf engine cannot run"),
    ],
)
def test_bad_input(lab, arguments, status, words):
    assert words in lab.run("auto", "record", *arguments, status=status).stderr
    assert not list(lab.folder.iterdir())
