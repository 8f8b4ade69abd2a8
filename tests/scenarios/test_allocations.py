"""`record --alloc` against programs whose allocations are known."""

import datetime
import json
import re
import subprocess

import pytest
from lab import Recording, both_engines, need

import heat_reader
from harness import SANITIZED, folded, stackheat

MIB = 1 << 20
ALLOCATORS = {
    "glibc": "libc.so.6",
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}


class Heap(Recording):
    def of(self, value, *filters):
        return folded(self.path, "--value", value, *filters)

    def sites(self, value, *filters):
        """By the function that called the allocator."""
        sums = {}
        for stack, amount in self.of(value, *filters).items():
            leaf = stack.rpartition(";")[2]
            sums[leaf] = sums.get(leaf, 0) + amount
        return sums

    @property
    def totals(self):
        return {value["name"]: value["total"] for value in self.info["values"]}


def record(lab, mode, spacing, *command, **options):
    flag = f"--alloc={spacing}" if spacing else "--alloc"
    return Heap(lab.heat, lab.run(mode, "record", flag, "--no-report", "--", *command, **options))


def program(lab, *flags):
    return lab.build("heap.c", "-fno-builtin", "-Wl,--no-as-needed", "-lm", *flags)


def run(lab, mode, spacing, *arguments):
    return record(lab, mode, spacing, program(lab), *arguments)


def functions(lab, *flags):
    return lab.build("heap_functions.cpp", "-fno-builtin", *flags, compiler="g++")


def library_of(allocator):
    name = ALLOCATORS[allocator]
    if name not in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout:
        pytest.skip(f"{name} is not installed")
    return name


@both_engines
def test_sites_with_equal_bytes_and_different_sizes(lab, mode):
    rounds = 2000
    heap = run(lab, mode, None, "equal_bytes", rounds)
    sizes, counts = heap.sites("alloc-size"), heap.sites("alloc-samples")
    for site, size in {"small": 1 << 10, "large": 256 << 10, "huge": 4 * MIB}.items():
        assert sizes[site] == pytest.approx(rounds * 4 * MIB, rel=0.05)
        assert counts[site] == pytest.approx(rounds * 4 * MIB / size, rel=0.05)
    assert heap.totals["cpu-time"] > 0 and heap.totals["heap-live-size"] == 0


def test_blocks_of_one_byte_and_of_none(lab):
    counts = run(lab, "auto", 64, "least_sizes").sites("alloc-samples")
    assert counts["tiny"] == pytest.approx(1e6, rel=0.05)
    assert counts["empty"] == pytest.approx(1e6, rel=0.05)


@pytest.mark.parametrize("spacing", [None, 1])
def test_a_planted_leak_is_alone_in_the_live_heap(lab, spacing):
    heap = run(lab, "auto", spacing, "leaks")
    ((stack, size),) = heap.of("heap-live-size").items()
    assert re.fullmatch("heap;_start;.*;main;leaks;leak", stack)
    assert size == pytest.approx(800 * MIB, rel=1e-4)
    assert heap.sites("heap-live-samples") == {"leak": 100}
    assert "not freed: 800 MiB in 100\n" in heap.result.stderr


@pytest.mark.parametrize(
    ("allocator", "how", "mode"),
    [("glibc", "linked", "timer"), ("jemalloc", "linked", "perf"),
     ("jemalloc", "preloaded", "timer"), ("tcmalloc", "preloaded", "perf"),
     ("mimalloc", "preloaded", "timer")],
)  # fmt: skip
def test_every_function_of_every_allocator_is_counted_once(lab, allocator, how, mode):
    library = library_of(allocator)
    if how == "preloaded":
        command = ["env", f"LD_PRELOAD={library}", functions(lab)]
    else:
        command = [functions(lab, *(["-Wl,--no-as-needed", f"-l:{library}"] * (mode == "perf")))]
    # mimalloc's operator new aborts where it should throw.
    heap = record(lab, mode, 1, *command, 1, *["throw"] * (allocator != "mimalloc"))

    def by_site(heap, value):
        sums = {}
        for stack, amount in heap.of(value, "--focus", "^by_").items():
            site = re.search(r";by_(\w+)(;(__)?strdup)?$", stack)[1]
            sums[site] = sums.get(site, 0) + amount
        return sums

    sizes = by_site(heap, "alloc-size")
    assert len(sizes) == 22 and set(sizes.values()) == {102400}
    assert by_site(heap, "heap-live-samples") == {**dict.fromkeys(sizes, 1), "pvalloc": 100}
    if allocator == "glibc":
        assert not heap.of("heap-live-size", "--ignore", "^by_")
    sampled = by_site(record(lab, mode, "2K", *command, 30), "alloc-size")
    assert sampled == pytest.approx(dict.fromkeys(sizes, 30 * 102400), rel=0.15)


@both_engines
def test_blocks_that_other_threads_free(lab, mode):
    heap = run(lab, mode, 1, "frees_elsewhere")
    assert heap.sites("alloc-samples")["hand_over"] == 20000
    live = heap.of("heap-live-size", "--by", "thread", "--ignore", "pthread_create")
    assert list(live.values()) == [10] * 4


def test_realloc_that_grows_frees_or_fails(lab):
    heap = run(lab, "auto", 1, "reallocates")
    assert heap.sites("alloc-samples") == {"reallocates": 12}
    assert heap.sites("alloc-size") == {"reallocates": 55000 + 7 + 500}
    assert heap.sites("heap-live-size") == {"reallocates": 10000}


@both_engines
def test_a_forked_child_has_only_its_own_blocks(lab, mode):
    heap = run(lab, mode, 1, "forks")
    assert heap.sites("heap-live-size") == {"forks": 1000, "leak_in_child": 20 * MIB}
    # The children lived one after the other.
    assert heap.info["peaks"]["heap_live_bytes"] == 10 * MIB + 1000
    assert sum(heap.of("heap-live-size", "--to", "peak").values()) == 10 * MIB + 1000


@both_engines
def test_an_exec_frees_everything(lab, mode):
    heap = run(lab, mode, 1, "execs", program(lab), "reallocates")
    assert heap.sites("alloc-size")["leak_before_exec"] == 1000
    assert heap.sites("heap-live-size") == {"reallocates": 10000}


@both_engines
def test_an_exec_of_what_cannot_be_hooked_frees_everything_too(lab, mode):
    static = lab.build("stacks.c", "-static")
    heap = record(lab, mode, 1, program(lab), "execs", static, status=99)
    assert heap.sites("alloc-size") == {"leak_before_exec": 1000}
    assert heap.totals["heap-live-size"] == 0


@both_engines
def test_children_that_end_abruptly_do_not_add_up_to_a_peak(lab, mode):
    heap = run(lab, mode, 1, "ends_abruptly")
    assert heap.sites("heap-live-size") == {"leak_in_child": 60 * MIB}
    assert heap.info["peaks"]["heap_live_bytes"] == 10 * MIB


def test_a_program_may_assign_to_its_standard_streams(lab):
    assert run(lab, "auto", 1, "drops_its_streams").sites("heap-live-size") == {"leak": 10}


def test_the_live_heap_at_a_moment_and_at_its_peak(lab):
    heap = run(lab, "auto", 1, "rises_and_falls")
    moment = datetime.datetime.fromtimestamp(int(heap.result.stdout) / 1e6, datetime.timezone.utc)
    moment = moment.isoformat()

    def live(*filters):
        return heap.sites("heap-live-size", "--ignore", "printf", *filters)

    assert live("--to", moment) == {"hold": 30 * MIB}
    assert live("--to", "peak") == {"hold": 30 * MIB, "huge": 100 * MIB}
    assert live() == live("--from", moment) == {"leak": 5 * MIB}
    peaks = heap.info["peaks"]
    assert peaks["heap_live_bytes"] == sum(heap.of("heap-live-size", "--to", "peak").values())
    assert 0.17e9 < peaks["heap_live_offset_ns"] < heap.info["duration_ns"] - 0.09e9
    assert "peaks: live heap 130 MiB at" in heap.result.stderr
    assert re.search("peaks +live heap 130 MiB at", stackheat("info", lab.heat).stdout)
    assert 30 * MIB < peaks["resident_bytes"] < 36 * MIB
    items = heat_reader.read(lab.heat.read_bytes()).items
    levels = [item.value for item in items if item.name == "resident-size"]
    assert max(levels) == peaks["resident_bytes"] and min(levels) < 6 * MIB


def test_every_view_of_the_live_heap_leaves_out_what_was_freed(lab):
    heap = run(lab, "auto", 1, "rises_and_falls")
    value = ["--value", "heap-live-size"]
    views = [["top"], ["diff", lab.heat], ["export", "-f", "svg", "--flamechart"]]
    for command in views + [["export", "-f", kind] for kind in ("svg", "gprofiler", "chrome")]:
        text = stackheat(*command, lab.heat, *value).stdout
        assert re.search(r"\bleak\b", text) and not re.search(r"\b(hold|huge)\b", text), command
    stackheat("export", lab.heat, "-o", lab.folder / "heap.pb.gz")
    for name in heap.totals:
        assert folded(lab.folder / "heap.pb.gz", "--value", name) == heap.of(name)

    events = json.loads(stackheat("export", lab.heat, "-f", "chrome").stdout)["traceEvents"]
    track = [event["args"]["bytes"] for event in events if event["name"] == "heap-live-size"]
    assert max(track) == heap.info["peaks"]["heap_live_bytes"] and track[-1] == 5 * MIB
    assert any(event["ph"] == "C" and "resident-size" in event["name"] for event in events)
    assert not any(event["name"] == "huge" and event["args"]["self"][0] == 0 for event in events)


def test_a_diff_judges_by_the_samples_and_not_by_the_blocks_they_stand_for(lab):
    def compare(before, after):
        for name, count in (("before", before), ("after", after)):
            run(lab, "auto", None, "storm", count, 100)
            lab.heat.rename(lab.folder / name)
        paths = lab.folder / "before", lab.folder / "after"
        output = stackheat("diff", *paths, "--json", "--value", "alloc-samples").stdout
        return {row["name"]: row["status"] for row in json.loads(output)["functions"]}["churn"]

    # About 19 samples against 21 say nothing, though they stand for 10,000 more blocks. The test
    # allows itself one false alarm in 20.
    assert any(compare(100000, 110000) == "same" for _ in range(5))
    assert compare(100000, 1000000) == "grew"


def test_labels_a_pause_and_wall_time(lab):
    command = ["record", "--wall", "--alloc=1", "--", program(lab), "annotates"]
    heap = Heap(lab.heat, lab.run("auto", *command))
    assert heap.sites("heap-live-size", "--label", "span id=7") == {"leak": 10}
    assert heap.sites("heap-live-size", "--label", "span id=8") == {"leak": 20}
    assert len(heap.totals) == 7 and heap.totals["alloc-size"] == 130


def test_a_storm_at_one_place_widens_only_that_one(lab):
    heap = run(lab, "auto", "1K", "storm", 2000000, 1000)
    assert "widened" in heap.warnings and "lost" not in heap.warnings
    assert heap.sites("alloc-samples") == {"churn": pytest.approx(2e6, rel=0.15), "leak": 100}
    assert heap.sites("heap-live-size") == {"leak": 800 * MIB}


def test_a_storm_that_the_recorder_cannot_take_is_widened_and_never_waits(lab):
    heap = run(lab, "timer", 1, "storm_unheard", 2000000)
    assert "not exact" in heap.warnings and "lost" not in heap.warnings
    assert heap.totals["alloc-samples"] == pytest.approx(2e6, rel=0.02)
    assert heap.totals["heap-live-size"] == 0


@both_engines
def test_stacks_through_a_signal_a_coroutine_and_deep_recursion(lab, mode):
    stacks = {
        size: stack for stack, size in run(lab, mode, 1, "odd_stacks").of("alloc-size").items()
    }
    assert re.fullmatch("heap;_start;.*;main;odd_stacks;raise;.*;in_handler;leak", stacks[11])
    assert re.fullmatch(r"heap;[^;[]*;in_coroutine;leak", stacks[22])
    assert re.fullmatch("heap;_start;.*;main;odd_stacks;(recurse;){2001}leak", stacks[33])


@both_engines
def test_cxx_libraries_that_a_c_program_loads_at_one_address(lab, mode):
    libraries = [
        functions(lab, "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_BYTES={size}")
        for name, size in (("first", 200), ("other", 400))
    ]
    counts = run(lab, mode, 1, "loads", *libraries).of("alloc-samples", "--focus", "by_new")
    assert {stack.partition(";main;")[2]: count for stack, count in counts.items()} == {
        "loads;run;first;by_new": 100,
        "loads;run;other;by_new": 100,
    }


def test_the_allocator_is_left_alone_without_the_option(lab):
    command = [program(lab), "keeps_its_state"]
    assert re.fullmatch(r"\S*/libc.so.6 0\n", lab.record("timer", *command).result.stdout)
    assert re.fullmatch(r"/proc/\S* 0\n", record(lab, "timer", 100, *command).result.stdout)
    assert "no peak" in stackheat("top", "-", "--to", "peak", input=TIMED, status=1).stderr


TIMED = "app 1 1.000000: 1 cycles:\n\t1 f (app)\n\n"


@both_engines
@pytest.mark.parametrize(
    "scenario",
    [["takes_locks"], ["at_the_edges"], ["cancels"], ["closes_and_clears"], ["confines_itself"],
     ["execs_itself", 5, "masked"]],
    ids=lambda scenario: scenario[0],
)  # fmt: skip
def test_it_does_no_harm(lab, mode, scenario):
    harm = lab.build("harm.c", "-Wl,-z,now")
    heap = record(lab, mode, 1, harm, *scenario, env={"ALLOCATE_EARLY": "1"})
    assert heap.totals["alloc-samples"] > 0
    assert ("for a time only" in heap.warnings) == (scenario == ["confines_itself"])
    assert not any("[stackheat]" in stack for stack in heap.of("alloc-samples"))


@both_engines
def test_the_program_sees_its_own_preloads(lab, mode):
    script = f"{lab.build('harm.c')} looks_around | sort"
    command = [lab.build("family.c"), "run_by", "system", script]
    env = {} if SANITIZED else {"LD_PRELOAD": "libm.so.6"}
    alone = lab.finish(lab.popen(command, env=env))
    assert record(lab, mode, None, *command, env=env).result.stdout == alone.stdout


def test_a_wrapper_of_the_allocator_that_looks_it_up_late(lab):
    wrapper = lab.build("lazy_allocator.c", "-shared", "-fPIC")
    heap = record(lab, "auto", 1, "env", f"LD_PRELOAD={wrapper}", program(lab), "reallocates")
    assert heap.sites("heap-live-size") == {"reallocates": 10000}


def test_a_sanitized_program(lab):
    command = [program(lab, "-fsanitize=address"), "equal_bytes", 1]
    assert record(lab, "timer", 1, *command).sites("alloc-samples")["small"] == 4096


def test_what_cannot_be_hooked_is_said_and_not_shown_as_zero(lab):
    lab.require_perf()
    static = lab.copy(lab.build("stacks.c", "-static"), "static")
    for command, reason in [
        ([static], "static: it is linked statically"),
        ([program(lab, "-DOWN_MALLOC"), "leaks"], "heap: its malloc is linked into the executable"),
    ]:
        heap = record(lab, "auto", None, *command, status=99 if command == [static] else 0)
        assert f"no allocations of {reason}" in heap.result.stderr
        assert "alloc-size" not in heap.totals
    for mode in ("timer", "perf"):
        heap = record(lab, mode, None, "sh", "-c", f"{static}; true")
        assert "no allocations of static: it is linked statically" in heap.warnings

    sleeper = lab.popen(["sleep", 60])
    result = lab.run("auto", "record", "--alloc", "-p", sleeper.pid, "--duration", "100ms")
    assert "cannot be hooked in a process that is already running" in result.stderr
    assert "peaks: resident size" in result.stderr


@pytest.mark.parametrize("text", ["", "0", "-1", "1.5", "2G", "64X", "1e3", "K", "0x10"])
def test_a_bad_spacing(text):
    assert "--alloc takes" in stackheat("record", f"--alloc={text}", "true", status=2).stderr


def test_options_that_cannot_be_meant():
    assert "--alloc=64K" in stackheat("record", "--alloc", "64K", "true", status=2).stderr
    assert "rules out" in stackheat("record", "--alloc", "--no-preload", "true", status=2).stderr


def test_exact_counts_equal_heaptrack_s_on_sqlite(lab):
    script = """
        create table t(a integer primary key, b text);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 30000)
            insert into t select i, printf('%x', i * 2654435761 % 4294967296) from n;
        create index by_b on t(b);
        select count(distinct upper(b)) from t;"""
    command = [need("sqlite3"), ":memory:", script]
    peer = lab.finish(lab.popen([need("heaptrack"), "-o", "peer", *command]))
    theirs = int(re.search(r"\ballocations:\s+(\d+)", peer.stderr)[1])
    heap = record(lab, "auto", 1, *command)
    # heaptrack brings libstdc++ into the program, and counts the block that it takes as it starts.
    assert heap.totals["alloc-samples"] == theirs - 1 > 50000
    assert not heap.of("alloc-samples", "--focus", "truncated")
