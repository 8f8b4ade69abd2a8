"""What holds for the frames of every interpreted language."""

import re
from subprocess import check_output, run

import pytest

from harness import folded
from interpreters import amount, attach, interpreters, line_of, walking_engines


@interpreters()
@walking_engines
def test_known_shares(lab, interpreter, mode):
    lab.require_perf()
    recording = interpreter.record(lab, mode, "shares")
    frames = interpreter.frames
    assert recording.share(frames("shares")) > 0.8, recording
    share = recording.share(frames("shares", "three", "spin"), of=frames("shares", "[a-z]+"))
    assert share == pytest.approx(0.75, abs=0.06 if mode == "timer" else 0.03), recording
    assert recording.quality["complete_stacks"] > 0.99, recording


@interpreters()
@walking_engines
def test_no_impossible_stack(lab, interpreter, mode):
    recording = interpreter.record(lab, mode, "alternate")
    frames = interpreter.frames
    assert recording.amount(frames("alternate", "a", "x")), recording
    assert recording.amount(frames("alternate", "b", "y")), recording
    assert recording.amount(frames("x")) == recording.amount(frames("alternate", "a", "x"))
    assert recording.amount(frames("y")) == recording.amount(frames("alternate", "b", "y"))


@interpreters()
@walking_engines
def test_frames_are_woven_across_a_callback_from_c(lab, interpreter, mode):
    if interpreter.language == "php" and b"FFI" not in check_output([interpreter.path, "-m"]):
        pytest.skip("this PHP is built without FFI")
    library = lab.build("call_back.c", "-shared", "-fPIC")
    recording = interpreter.record(lab, mode, "callback", library)
    outer, inner = (interpreter.frames(name)[:-1] for name in ("calls_c", "called_back"))
    in_c = recording.amount(r"^(?=.*_\[(p|rb|php)\]).*;call_back;")
    assert in_c and in_c == recording.amount(f"{outer};(.*;)?call_back;"), recording
    assert recording.amount(inner) == recording.amount(f";call_back(;.*)?{inner}"), recording
    assert recording.amount(inner) / in_c == pytest.approx(0.5, abs=0.15), recording


@interpreters()
def test_native_keeps_the_interpreters_own_frames(lab, interpreter):
    loops = {"python": "_PyEval_EvalFrameDefault", "ruby": "(rb_)?vm_exec", "php": "execute_ex"}
    loop = loops[interpreter.language]
    plain = interpreter.record(lab, "timer", "größe")
    kept = interpreter.record(lab, "timer", "größe", flags=["--native"])
    inner = interpreter.frames("名前")
    assert plain.amount(interpreter.frames("größe", "名前", "spin")), plain
    assert not plain.amount(f"(?=.*{inner}).*;{loop}"), plain
    assert kept.amount(f";{loop}.*{inner}") > 0.9 * kept.amount(inner) > 0, kept


@interpreters("python", "php")
def test_a_generator_stands_under_its_consumer(lab, interpreter):
    recording = interpreter.record(lab, "timer", "generator")
    resumes = ["Generator::next"] * (interpreter.language == "php")
    woven = interpreter.frames("generator", "consume", *resumes, "produce", "spin")
    assert recording.share(woven, of=interpreter.frames("spin")) == 1, recording


@interpreters("php")
@walking_engines
def test_a_generator_stands_under_those_that_yield_from_it(lab, interpreter, mode):
    recording = interpreter.record(lab, mode, "delegation")
    woven = interpreter.frames("Generator::next", "delegates", "passes_on", "produce", "spin")
    assert recording.share(woven, of=interpreter.frames("spin")) == 1, recording


@interpreters("ruby", "php")
@walking_engines
def test_a_fiber_has_a_whole_stack(lab, interpreter, mode):
    recording = interpreter.record(lab, mode, "fiber")
    frames = interpreter.frames
    whole = {
        "ruby": frames("block in fiber", "produce", "spin"),
        "php": frames("{main}", "fiber", "Fiber::(start|resume)", "Worker::produce", "spin"),
    }[interpreter.language]
    assert recording.share(f"^;[^;]*{whole}", of=frames("spin")) > 0.95, recording


@interpreters("ruby", "php")
@walking_engines
def test_code_from_a_jit_is_the_function_that_it_runs(lab, interpreter, mode):
    path, *script = interpreter.command(lab, "alternate")
    jit, is_on = {
        "ruby": (["--yjit"], ["-e", "exit RubyVM::YJIT.enabled?"]),
        "php": (
            ["-dopcache.enable_cli=1", "-dopcache.jit=function", "-dopcache.jit_buffer_size=8M"]
            + ["-dopcache.file_update_protection=0"],
            ["-r", "exit(opcache_get_status()['jit']['on'] ? 0 : 1);"],
        ),
    }[interpreter.language]
    if run([path, *jit, *is_on], capture_output=True).returncode:
        pytest.skip("it is built without a JIT")
    recording = lab.record(mode, path, *jit, *script)
    frames = interpreter.frames
    from_main = frames("(<main>|{main})", "alternate")
    assert recording.share(f"^;[^;]*{from_main}", of=frames("alternate")) > 0.99, recording
    assert recording.amount(frames("alternate", "a", "x") + "$"), recording
    assert not recording.amount(frames("alternate") + r"(.*;)?\[anon\]"), recording
    assert "not laid out" not in recording.warnings


@interpreters()
@walking_engines
def test_forks_and_subprocesses_are_followed(lab, interpreter, mode):
    recording = interpreter.record(lab, mode, "family")
    forked = recording.amount(interpreter.frames("family", "in_child", "spin"))
    started = recording.amount(interpreter.frames("in_child", "spin")) - forked
    # Each takes 0.2 s, whose start may be unsampled, or come before the interpreter is known.
    assert 0.05e9 < forked < 0.25e9 and 0.05e9 < started < 0.25e9, recording
    if interpreter.language != "php":
        assert 0.05e9 < recording.amount(interpreter.frames("in_thread")) < 0.25e9, recording


@interpreters()
def test_lines(lab, interpreter):
    interpreter.record(lab, "timer", "lines")
    stacks = folded(lab.heat, "--lines")
    both = amount(stacks, r";lines \(")
    for comment in ("first line", "second line"):
        at_line = amount(stacks, rf";lines \([^;]*/known\.\w+:{line_of(interpreter, comment)}\)")
        assert at_line / both == pytest.approx(0.5, abs=0.2), stacks


@interpreters()
@walking_engines
def test_code_that_is_freed_at_once_keeps_its_own_name(lab, interpreter, mode):
    recording = interpreter.record(lab, mode, "churn")
    frames = interpreter.frames
    right = recording.amount(frames(r"made_\d*[02468]", "even")) + recording.amount(
        frames(r"made_\d*[13579]", "odd")
    )
    assert right == recording.amount(frames(r"made_\d+", "(even|odd)")), recording
    assert right > 0.9 * recording.amount(frames("(even|odd)")) > 0, recording
    assert len(set(re.findall(r"made_\d+", "".join(recording.stacks)))) > 20


@interpreters()
@pytest.mark.parametrize("mode", ["timer", "refused", "bpf"])
def test_a_sleeper_has_its_frames(lab, interpreter, mode):
    interpreter.record(lab, mode, "naps", flags=["--wall"])
    stacks = folded(lab.heat, "--value", "wall-time", "--state", "blocked")
    assert amount(stacks, interpreter.frames("naps")) == pytest.approx(0.4e9, rel=0.2), stacks


@interpreters()
def test_garbage_collection_is_a_frame(lab, interpreter):
    if interpreter.name.endswith("t"):
        pytest.skip("without the interpreter lock, nothing tells which thread collects")
    recording = interpreter.record(lab, "timer", "collects")
    collector = interpreter.frames("collects") + r"(.*;)?\[garbage collection\]_\["
    assert recording.share(collector, of=interpreter.frames("collects")) > 0.5, recording


@interpreters("python", "ruby")
@walking_engines
def test_waiting_for_the_lock_is_a_label(lab, interpreter, mode):
    if interpreter.name.endswith("t"):
        pytest.skip("it has no interpreter lock")
    interpreter.record(lab, mode, "contends", flags=["--wall"])
    stacks = folded(lab.heat, "--value", "wall-time", "--label", "interpreter lock=waiting")
    assert amount(stacks, interpreter.frames("spin")) > 0.1e9, stacks
    assert amount(stacks, interpreter.frames("naps")) < 0.1e9, stacks


@interpreters()
def test_a_stack_past_the_limit_is_marked(lab, interpreter):
    recording = interpreter.record(lab, "timer", "deep")
    leaf = interpreter.frames("deep", "spin")
    assert recording.share(rf";\[truncated\];.*{leaf}", of=leaf) == 1, recording
    assert "[truncated]: they are deeper than" in recording.warnings


@interpreters()
def test_attach_with_bpf_is_exact(lab, interpreter):
    recording = attach(lab, "bpf", interpreter, "--wall")
    assert recording.share(interpreter.frames("serves", "(three|one)", "spin")) > 0.9, recording
    assert "approximate" not in recording.warnings
    if interpreter.language != "php":
        waits = folded(lab.heat, "--value", "wall-time")
        assert amount(waits, interpreter.frames("sleeper")) > 0.5e9, waits


@interpreters()
def test_attach_without_privileges_is_marked_approximate(lab, interpreter):
    recording = attach(lab, "perf", interpreter)
    assert "frames are approximate" in recording.warnings
    marked = folded(lab.heat, "--value", "cpu-time", "--label", "interpreter frames=approximate")
    serves = interpreter.frames("serves")
    assert amount(marked, serves) == recording.amount(serves) > 0.3 * recording.total, recording
    assert not recording.amount(f"{serves}.*;(clock_gettime|getrusage);"), recording
