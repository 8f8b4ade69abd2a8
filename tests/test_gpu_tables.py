"""`stackheat gpu`, on recordings of known contents."""

import pytest

import heat_reader
from gpu_recordings import COPY, MAP, NO_STAGES, NO_TIMES, GpuRecording, table
from harness import ROOT, stackheat
from recordings import MS, START, Recording, Thread

TIMING = "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs"
OTHER = Thread(200, "other", 201, "worker")
ROCPROF_METRICS = ROOT.parent / "shared/corpus/metrics/metrics.xml"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    recording = GpuRecording().device(0, "Test GPU", 100).call("finish", 10, 1010, status=-5)
    recording.launch("gemm", (100, 110, 130, 160, 460), grid=(64, 2, 0), group=(8, 2, 0))
    recording.launch("write", (0, 10, 20, 500, 750), kind=COPY, bytes=1000)
    recording.launch("gemm", (MS, MS + 10, MS + 60, MS + 70, MS + 171), stack="main;late")
    recording.launch("scan", (200, 200, 200, 300, 600), thread=OTHER, device=1, flags=NO_STAGES)
    recording.run("map", 800, 849, kind=MAP, bytes=1000).run("scan", 900, 900, flags=NO_TIMES)
    return recording.finish(2 * MS).save(tmp_path_factory.mktemp("gpu") / "a.heat")


def lines(path, *options):
    return stackheat("gpu", path, *options).stdout.splitlines()


def test_kernels_and_calls_have_rocprofs_columns(work):
    assert lines(work, "--csv") == [
        TIMING,
        "gemm,2,401,200,40.1,101,300",
        "scan,1,300,300,30,300,300",
        "write,1,250,250,25,250,250",
        "map,1,49,49,4.9,49,49",
    ]
    header, finish, enqueue = lines(work, "--table", "calls", "--csv")
    assert (header, finish[:18], enqueue[:15]) == (TIMING, "finish,1,1000,1000", "enqueue,6,36,6,")


def test_copies_have_a_bandwidth(work):
    (row,) = table(work, "copies")
    assert (row["Name"], row["Bytes"], row["BytesPerSecond"]) == ("write", 1000, 4 * 10**9)
    heading, _, _, write, mapped = lines(work, "--table", "kernels")
    assert write.endswith("1000 B  4.00 GB/s  write") and mapped.endswith("-  map")
    assert heading.index("name") == write.index("write")


def test_stages(work):
    assert lines(work, "--table", "stages", "--csv")[1:3] == [
        "gemm,2,70,35,40,20,401,200,0",
        "scan,1,,,,,300,300,1",
    ]


def test_launches(work):
    def times(*offsets):
        return ",".join("" if offset is None else str(START + offset) for offset in offsets)

    result = stackheat("gpu", work, "--table", "launches", "--csv")
    assert result.stdout.splitlines() == [
        "Index,KernelName,gpu-id,queue-id,pid,tid,grd,wgr,"
        "CallNs,QueuedNs,DispatchNs,BeginNs,EndNs,DurationNs",
        f"0,gemm,0,0,100,100,128,16,{times(100, 110, 130, 160, 460)},300",
        f"1,gemm,0,0,100,100,0,0,{times(MS, MS + 10, MS + 60, MS + 70, MS + 171)},101",
        f"2,scan,1,0,200,201,0,0,{times(200, None, None, 300, 600)},300",
    ]
    assert "no usable times, are left out: 1." in result.stderr


@pytest.mark.parametrize(
    ("options", "indices"),
    [
        (["--pid", "other"], [2]),
        (["--thread", "100"], [0, 1]),
        (["--focus", "late"], [1]),
        (["--ignore", "gemm"], [2]),
        (["--label", "gpu=1"], [2]),
        (["--from", "0.5ms"], [1]),
        (["-n", "2"], [0, 1]),
    ],
)
def test_filters(work, options, indices):
    assert [row["Index"] for row in table(work, "launches", *options)] == indices


def test_a_range_keeps_the_name_of_the_device(work):
    assert lines(work, "--from", "0.5ms")[0] == "GPU 0: Test GPU (OpenCL)"


def test_the_second_reader_agrees(work):
    command = next(i for i in heat_reader.read(work.read_bytes()).items if i.kind == "gpu command")
    assert (command.time - START, command.duration, command.name) == (160, 300, "gemm")
    assert (command.call, command.queued, command.submitted) == (10, 20, 30)
    assert (command.grid_x, command.group_y, command.labels) == (64, 2, {"gpu": "0"})


def test_names_stay_text(tmp_path):
    names = ['a<int, 2>("x")', "=SUM(A1)", "\x1b[2J\udcff"]
    recording = GpuRecording()
    for number, name in enumerate(names):
        recording.run(name, 0, 9 - number)
    path = recording.finish(9).save(tmp_path / "a.heat")
    shown = [names[0], "'=SUM(A1)", "\\x1b[2J\ufffd"]
    assert [row["Name"] for row in table(path, "kernels")] == shown
    assert "\x1b" not in stackheat("gpu", path).stdout


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """Two passes. The second launched another kernel at index 2."""
    facts = {"gpu_counters": "HIT MISS rate", "gpu_metric.rate": "100*HIT/all"}
    recording = GpuRecording(**facts, **{"gpu_metric.all": "HIT+MISS"})
    for index in range(4):
        recording.run("k", MS * index, MS * index + 500)
    recording.count(1, "k", "HIT", 0).count(0, "k", "HIT", 30).count(2, "k", "HIT", 15, -1, 1)
    recording.count(0, "k", "MISS", 10).count(1, "k", "MISS", 0).count(2, "other", "MISS", 7)
    return recording.finish(4 * MS).save(tmp_path_factory.mktemp("gpu") / "a.heat")


def test_passes_join_and_what_is_missing_stays_empty(counted):
    rows = table(counted, "launches")
    assert list(rows[0])[7:12] == ["wgr", "HIT", "MISS", "rate", "CallNs"]
    assert [(r["HIT"], r["MISS"], r["rate"], r["SharedCounts"]) for r in rows] == [
        (30, 10, 75, 0),
        (0, 0, None, 0),
        (1.5, None, None, 1),
        (None, None, None, 0),
    ]
    assert "1 counts belong to no row" in stackheat("gpu", counted, "--table", "launches").stderr
    assert table(counted, "launches", "--from", "1.5ms")[0]["HIT"] == 1.5


def test_metrics_can_be_defined_afterwards(counted):
    row = table(counted, "launches", "--define", "speed=[HIT]/duration_time")[0]
    assert (row["rate"], row["speed"], "all" in row) == (75, pytest.approx(6e7), False)
    assert list(table(counted, "launches", "-m", "all")[0].items())[10] == ("all", 40)
    result = stackheat("gpu", counted, "--table", "launches", "--define", "x=[absent]")
    assert "no launch has a value of x" in result.stderr and "absent" in result.stderr


@pytest.mark.skipif(not ROCPROF_METRICS.exists(), reason="../shared/corpus is absent")
def test_rocprofilers_own_definitions(tmp_path):
    recording = GpuRecording(gpu_counters="L2CacheHit").run("k", 0, 9)
    for instance in range(16):
        recording.count(0, "k", f"TCC_HIT[{instance}]", instance)
        recording.count(0, "k", f"TCC_MISS[{instance}]", 5)
    path = recording.finish(9).save(tmp_path / "a.heat")
    assert "--metrics-file" in stackheat("gpu", path, "--table", "launches").stderr
    (row,) = table(path, "launches", "--metrics-file", ROCPROF_METRICS, "--gpu-arch", "gfx906")
    assert (row["L2CacheHit"], len(row)) == (60, 14 + 33)


def test_mistakes(work, tmp_path):
    assert "kernels, copies" in stackheat("gpu", work, "--table", "kernel", status=2).stderr
    assert "--table launches" in stackheat("gpu", work, "--define", "a=1", status=2).stderr
    plain = Recording().add(0, "main").finish(MS).save(tmp_path / "cpu.heat")
    assert "record with --gpu" in stackheat("gpu", plain, status=1).stderr
    result = stackheat("gpu", GpuRecording().finish(MS).save(tmp_path / "none.heat"), "--csv")
    assert result.stdout == TIMING + "\n" and "no kernels" in result.stderr


def test_any_numbers_in_a_file_are_harmless(tmp_path):
    recording = GpuRecording()
    for number in (2**63 - 1, -(2**63), -1):
        recording.item("gpu device", 0, 0, number, "", "", number)
        recording.item("gpu call", 0, 2**61, number, "", number)
        recording.item("gpu command", 5, 2**61, number, number, "", 0, 1, *[number] * 12)
        recording.item("gpu count", 0, 0, number, "", "", number, number, number)
    path = recording.finish(MS).save(tmp_path / "a.heat")
    for name in ("kernels", "calls", "stages", "launches"):
        assert sum(row.get("Calls", 1) for row in table(path, name)) == 3
    assert len(lines(path)) > 6
    assert stackheat("export", path, "-f", "chrome", "--device-stages").stdout.count('"X"') == 12
