"""Export, then import, keeps stacks and totals."""

import json
import random
import re
from collections import Counter

import pytest

from harness import folded, info, stackheat
from recordings import MS, Recording, Thread, fold, random_recording

FORMATS = ["folded", "pprof", "chrome", "gprofiler"]
PIECES = [*"abé字 \t:,()[]{}<>&\"\\#'=.7", "_[k]", "_[i]", " (f.py)_[p]", "_[j]", "::", "0x1f"]


def export(path, form, *options):
    out = path.with_suffix(f".{form}.out")
    stackheat("export", path, "-f", form, "-o", out, *options)
    return out


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("seed", range(6))
def test_random_stacks(tmp_path, form, seed):
    rng, stacks = random.Random(seed), Counter()
    names = ["f" + "".join(rng.choices(PIECES, k=rng.randrange(5))).rstrip() for _ in range(30)]
    for _ in range(200):
        stack = ";".join(rng.choices(names[: rng.choice([2, 30])], k=rng.randint(1, 9)))
        stacks[stack] += [rng.randint(1, 2**40), rng.randint(1, 999) / 8, -rng.randint(1, 9)][
            seed % 3
        ]
    path = tmp_path / "in.folded"
    path.write_text("".join(f"{stack} {amount}\n" for stack, amount in stacks.items()))
    assert folded(export(path, form)) == stacks


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("seed", range(2))
def test_random_recording(tmp_path, form, seed):
    recording = random_recording(seed, 2, 200)
    path = recording.save(tmp_path / "a.heat")
    for value in ("cpu-time", "cpu-samples"):
        options = [] if form == "folded" else ["--value", value]
        found = folded(export(path, form, "--value", value), *options)
        assert found == fold(recording.samples, value)


@pytest.mark.parametrize("form", ["pprof", "chrome"])
def test_all_values_and_threads_are_kept(tmp_path, form):
    path = random_recording(3, 1, 200).save(tmp_path / "a.heat")
    out = export(path, form)
    assert info(out)["values"] == info(path)["values"]
    assert folded(out, "--by", "thread") == folded(path, "--by", "thread")


def test_pprof_keeps_lines_labels_and_thread_frames(tmp_path):
    path = random_recording(4, 1, 200).save(tmp_path / "a.heat")
    options = ["--lines", "--label", "span=3"]
    assert folded(export(path, "pprof"), *options) == folded(path, *options) != {}
    assert folded(export(path, "pprof", "--by", "thread")) == folded(path, "--by", "thread")


@pytest.mark.parametrize("form", FORMATS)
def test_an_exec_keeps_both_names(tmp_path, form):
    recording = Recording().add(MS, "main", Thread(5, "sh", 5, "sh"))
    path = recording.add(2 * MS, [], Thread(5, "cc", 5, "cc")).finish(9 * MS).save(tmp_path / "a")
    assert folded(export(path, form)) == {"sh;main": 1, "cc": 1}


@pytest.mark.parametrize("form", FORMATS)
def test_an_empty_profile(tmp_path, form):
    (tmp_path / "empty").touch()
    assert folded(export(tmp_path / "empty", form)) == {}


def test_gprofiler_metadata_and_hardware_metrics(tmp_path):
    header = {
        "containers": ["web"],
        "container_names_enabled": True,
        "metadata": {"hostname": "box", "processors": 2},
        "metrics": {"cpu_avg": 8.8, "mem_avg": None},
        "application_metadata": [None, {"exe": "/bin/app"}],
        "application_metadata_enabled": True,
        "hwmetrics": {"CPI": "0.75"},
        "htmlblob": "H4sI",
    }
    lines = ["1;web;app;main 3", "0;;swapper;idle_[k] 4"]
    path = tmp_path / "in.col"
    path.write_text("\n".join([f"# {json.dumps(header)}", *lines]))
    facts = {"host": "box", "metrics.cpu_avg": "8.8", "hwmetrics.CPI": "0.75"}
    assert facts.items() <= info(path)["facts"].items()
    assert folded(path, "--label", "container=web") == {"app;main": 3}
    first, *rest = export(path, "gprofiler").read_text().splitlines()
    assert header.items() <= json.loads(first.removeprefix("# ")).items() and rest == lines


@pytest.mark.parametrize("minwidth", ["0.1", "20"])
def test_the_same_stacks_draw_the_same_graph(tmp_path, minwidth):
    """Processes are plain frames in folded text, for which the call tree is built another way."""
    path = random_recording(5, 2, 500).save(tmp_path / "a.heat")

    def boxes(source, *options):
        svg = stackheat("export", source, "-f", "svg", "--minwidth", minwidth, *options).stdout
        return re.findall(r'(<g data-depth="[1-9].*?<title>\S+)', svg)

    assert boxes(export(path, "folded")) == boxes(path, "--value", "cpu-samples") != []
