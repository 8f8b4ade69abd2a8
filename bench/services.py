"""PostgreSQL under pgbench and Redis under redis-benchmark, on loopback: started first, and
attached to afterwards. It takes root."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from measure import STACKHEAT, Context, Figure

SECONDS = 3
NOBODY = 65534


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, text=True, stderr=subprocess.STDOUT, user=NOBODY, cwd="/")


@contextlib.contextmanager
def serving(ready: str, *command: object) -> Iterator[int]:
    with tempfile.TemporaryFile("w+") as log:
        words = [str(word) for word in command]
        server = subprocess.Popen(words, stdout=log, stderr=log, user=NOBODY, cwd="/")
        try:
            while ready not in (text := os.pread(log.fileno(), 1 << 16, 0).decode()):
                if server.poll() is not None:
                    raise RuntimeError(f"{command[0]} failed: {text}")
                time.sleep(0.05)
            yield server.pid
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()


def profiled(path: Path, pid: int, flags: list[str], load: Callable[[], float]) -> float:
    path.unlink(missing_ok=True)
    command = [str(STACKHEAT), "record", "--engine", "bpf", "--no-report", "-o", str(path), *flags]
    with subprocess.Popen([*command, "-p", str(pid)], stderr=subprocess.DEVNULL) as recorder:
        while not path.exists() and recorder.poll() is None:
            time.sleep(0.01)
        try:
            return load()
        finally:
            recorder.send_signal(signal.SIGINT)


def compare(context: Context, name: str, pid: int, load: Callable[[], float]) -> Iterator[Figure]:
    path = context.scratch / "service.heat"
    cases: dict[str, list[str]] = {"record -p": [], "record --wall -p": ["--wall"]}
    bare: list[float] = []
    rates: dict[str, list[float]] = {case: [] for case in cases}
    complete = dict.fromkeys(cases, 1.0)
    for _ in range(context.rounds):
        bare.append(load())
        for case, flags in cases.items():
            rates[case].append(profiled(path, pid, flags, load))
            quality = json.loads(subprocess.check_output([STACKHEAT, "info", "--json", path]))[
                "quality"
            ]
            complete[case] = min(complete[case], quality["complete_stacks"])
    for case in cases:
        rate, alone = median(rates[case]), median(bare)
        yield Figure(
            f"{name}, {case}",
            f"{rate:,.0f}/s ({rate / alone - 1:+.1%}); {complete[case]:.2%} complete stacks",
            f"{alone:,.0f}/s alone",
            "99.5% complete",
            complete[case] >= 0.995,
        )


def postgresql(context: Context, folder: str) -> Iterator[Figure]:
    tools = max(Path("/usr/lib/postgresql").glob("*/bin/pgbench")).parent
    output(tools / "initdb", "--no-sync", "-U", "bench", folder)
    port = free_port()
    server = [tools / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
    pgbench = [tools / "pgbench", "-h", "127.0.0.1", "-p", port, "-U", "bench", "postgres"]

    def load() -> float:
        return float(re.findall(r"tps = ([\d.]+)", output(*pgbench, "-c", 4, "-T", SECONDS))[0])

    with serving("ready to accept", *server) as pid:
        output(*pgbench, "-i", "-s", 4)
        yield from compare(context, "PostgreSQL under pgbench -c 4", pid, load)


def redis(context: Context, folder: str) -> Iterator[Figure]:
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
    client = ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "--csv", "-t", "set", "-r", 100000]

    def load() -> float:
        return float(re.findall(r'"SET","([\d.]+)"', output(*client, "-n", 100000))[0])

    with serving("Ready to accept", *server) as pid:
        yield from compare(context, "Redis under redis-benchmark", pid, load)


def figures(context: Context) -> Iterator[Figure]:
    if os.geteuid():
        yield Figure("services", "not run: it takes root", "", "", None)
        return
    for service in (postgresql, redis):
        with tempfile.TemporaryDirectory(prefix="stackheat-bench-") as folder:
            os.chown(folder, NOBODY, NOBODY)
            yield from service(context, folder)
