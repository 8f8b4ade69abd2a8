"""The HTML report and the SVG flame graph, used in Chromium."""

import re

import pytest
from pages import ROW, report, top, write_folded

from harness import stackheat
from metric_inputs import perf_stat
from recordings import KERNEL, LOST, MARKER, MS, SECOND, Frame, Recording

STACKS = {"main;parse;read": 50, "main;parse": 10, "main;draw;read": 25, "main;f;f;f": 15}
HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "]]><!--",
    'a"b&amp',
    "operator[] (x) (y)",
    "__proto__",
]


def svg(source, *options):
    stackheat("export", source, "-o", source.with_suffix(".svg"), *options)
    return source.with_suffix(".svg")


@pytest.fixture
def small(tmp_path):
    return write_folded(tmp_path / "small.folded", STACKS)


def test_numbers_are_grouped_and_rounded(page, tmp_path):
    amounts = {"a": 1234567890123, "b": 1234.5678, "c": 999.9999, "d": 0.25}
    page.show(report(write_folded(tmp_path / "numbers.folded", amounts)))
    assert [row[0] for row in page.table()] == ["1,234,567,890,123", "1,234.568", "1,000", "0.25"]


def test_the_table_agrees_with_top(page, small):
    page.show(report(small))
    assert sorted(page.table()) == top(small)
    assert [row[-1] for row in page.table()] == ["read", "f", "parse", "main", "draw"]
    page.click("#functions th >> text=Total")
    assert [row[-1] for row in page.table()[:3]] == ["main", "read", "parse"]


def test_pointing_zooming_and_inverting(page, small):
    page.show(report(small))
    assert page.frame_at(0.3, 2) == ["parse", "Total", "60", "60.00%", "Self", "10", "10.00%"]
    assert page.frame_at(0.55, 3) == []
    page.click_at(*page.place(0.7, 2))
    assert page.text("#zoom") == "25.00% in draw"
    assert page.frame_at(0.02, 3)[:3] == page.frame_at(0.98, 3)[:3] == ["read", "Total", "25"]
    page.click("#unzoom")
    assert page.frame_at(0.02, 3)[:3] == ["read", "Total", "50"]

    page.click("text=Inverted")
    assert page.frame_at(0.02, 1) == ["read", "Self", "75", "75.00%"]
    assert page.frame_at(0.6, 2) == ["draw", "Through here", "25", "25.00%"]


@pytest.mark.parametrize(
    ("text", "matched", "listed"),
    [
        ("^f$", "15.00% (15)", 1),
        ("PARSE|read", "75.00% (75)", 1),
        ("parse|read", "85.00% (85)", 2),
        ("(", "0.00% (0)", 0),
    ],
)
def test_search_counts_each_stack_once(page, small, text, matched, listed):
    page.show(report(small))
    page.fill("#search", text)
    assert page.text("#matched") == f"Matched {matched}"
    assert len(page.table()) == listed


def test_search_fades_the_rest(page, small):
    page.show(report(small))
    assert page.pixel(0.7, 2)[3] == 255
    page.fill("#search", "parse")
    assert page.pixel(0.3, 2)[3] == 255 and page.pixel(0.7, 2)[3] < 100


def test_the_keyboard(page, small):
    page.show(report(small))
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        page.press(key)
    assert page.tooltip()[0] == "draw" and page.text("#zoom") == "25.00% in draw"
    for key in ("Escape", "/", "i", "n"):
        page.press(key)
    assert page.isHidden("#unzoom") and page.text("#matched") == "Matched 100.00% (100)"
    light = page.pixel(0.3, 2)
    for key in ("Escape", "t"):
        page.press(key)
    assert page.text("#matched") == "" and sum(page.pixel(0.3, 2)) < sum(light)
    page.press("I")
    assert page.frame_at(0.02, 1)[0] == "read"


def test_callers_and_callees(page, small):
    page.show(report(small))
    for name in ("read", "f", "main"):
        page.click(f"#functions >> text='{name}'")
        for listed in ("callers", "callees"):
            expected = top(small, f"--{listed}", name, listed=listed, measures=["total"])
            assert sorted(page.table(f"#{listed}")) == expected
    page.click("#callees >> text=parse")
    page.press("c")
    assert [page.frame_at(0.5, depth)[:3] for depth in (1, 2)] == [
        ["parse", "Total", "60"],
        ["main", "Through here", "60"],
    ]
    page.click("#graph >> text=Callees")
    assert page.frame_at(0.8, 2)[:4] == ["read", "Total", "50", "50.00%"]
    assert page.frame_at(0.9, 2) == []


def test_folding(page, tmp_path):
    libc = [Frame(name, binary="/lib/libc.so.6") for name in ("qsort", "msort")]
    recording = Recording().add(0, "main;a;b;a;b;leaf").add(0, "main;a;b;leaf")
    recording.add(MS, [Frame("main"), *libc, Frame("compare")]).finish(SECOND)
    page.show(report(recording.save(tmp_path / "app.heat")))
    table = page.table()
    assert page.frame_at(0.9, 4)[0] == "msort" and page.frame_at(0.1, 5)[2] == "1.00 ms"
    page.click("text=Fold recursion")
    assert page.frame_at(0.1, 5)[:3] == ["leaf", "Total", "2.00 ms"] and not page.frame_at(0.1, 6)
    page.press("l")
    assert [page.frame_at(0.9, depth)[0] for depth in (3, 4)] == ["qsort", "compare"]
    assert page.isChecked("text=Fold libraries") and page.table() == table


def test_a_link_and_the_back_button_bring_a_view_back(page, small):
    path = report(small)
    page.show(path)
    assert page.texts(".tabs, #strip, select") == []
    page.click_at(*page.place(0.7, 2))
    page.type("#search", "read")
    page.click("#theme")
    link = page.url().partition("#")[2]
    page.goBack()
    page.goBack()
    assert (page.text("#zoom"), page.text("#matched")) == ("25.00% in draw", "")
    page.goBack()
    assert page.isHidden("#unzoom")
    page.show(path, link)
    assert (page.text("#zoom"), page.inputValue("#search")) == ("25.00% in draw", "read")
    assert page.getAttribute("html", "data-theme") == "dark"
    page.show(path, "page=gpu&value=x&zoom=..zz&from=1e999&graph=callers&function=%00&pick=gap.1")
    assert page.frame_at(0.5, 1)[:3] == ["read", "Total", "75"]
    page.press("?")
    assert "invert" in page.text("dialog:visible")


def test_source_lines_are_embedded_on_request(page, tmp_path):
    lines = [f"text {number} </script>" for number in range(1, 101)]
    (tmp_path / "app.c").write_text("\r\n".join(lines))
    recording = Recording()
    for line, count in [(50, 3), (52, 1)]:
        for i in range(count):
            frames = [("main", 2), ("work", line)]
            recording.add(i, [Frame(name, file="/gone/src/app.c", line=n) for name, n in frames])
    source = recording.finish(SECOND).save(tmp_path / "app.heat")
    page.show(report(source))
    assert page.texts("#source") == []

    page.show(report(source, f"--source={tmp_path}"))
    assert sorted(page.table()) == top(source) and page.frame_at(0.9, 3)[2] == "4.00 ms"
    assert page.texts("#source .code") == lines[43:58]
    hot = [row for row in page.table("#source") if row and row[0]]
    assert hot == [["3.00 ms", "75.00%", "50"], ["1.00 ms", "25.00%", "52"]]
    assert "has changed since the run" in page.text("#source .remark")
    page.click("#detail >> text=Calls")
    assert page.table("#callers") == [["4.00 ms", "100.00%", "main"]]


def test_a_recording_shows_its_run_and_its_values(page, tmp_path):
    recording = Recording(command="app --fast", host="box")
    for i in range(6):
        recording.add(i * MS, [Frame("main"), Frame("sys_read", KERNEL)])
    for i in range(2):
        recording.add(i * MS, [Frame("[truncated]", MARKER), Frame("deep")])
    recording.add(9 * MS, [Frame("[unsampled]", MARKER)], values={"cpu-time": 2 * MS})
    recording.do("count", LOST, 3).do("warn", "no kernel frames: <b>ask</b>").finish(2 * SECOND)
    page.show(report(recording.save(tmp_path / "app.heat")))

    assert page.text("h1") == "app --fast" and "box" in page.text("#heading p")
    assert page.figures() == {
        "cpu-time": "10.0 ms",
        "duration": "2.00 s",
        "samples at 1,000 Hz": "8",
        "complete stacks": "75%",
        "lost samples": "3",
    }
    assert page.text("#notices") == "no kernel frames: <b>ask</b>"
    assert all(kind in page.text("#legend") for kind in ("kernel", "[truncated]", "[unsampled]"))
    page.click_at(*page.place(0.1, 2))
    assert page.frame_at(0.1, 3)[:4] == ["sys_read_[k]", "Total", "6.00 ms", "60.00%"]
    page.click("#bar >> text=cpu-samples")
    assert page.text("#zoom") == "75.00% in main" and "[unsampled]" not in page.text("#legend")
    assert page.table()[0][:2] == ["6", "75.00%"]


@pytest.fixture
def hostile(tmp_path):
    path = write_folded(tmp_path / "<b>&.folded", dict.fromkeys(HOSTILE, 1))
    path.write_bytes(path.read_bytes() + b"esc\x1b[31m\xc3 1\n")
    return path


def test_names_stay_text(page, hostile):
    page.show(report(hostile))
    names = sorted([*HOSTILE, "esc\\x1b[31m\ufffd"])
    assert sorted(row[-1] for row in page.table()) == names
    assert sorted(page.frame_at((i + 0.5) / 7, 1)[0] for i in range(7)) == names
    assert page.text("h1").endswith("<b>&.folded") and page.texts("img, b") == []
    page.fill("#search", "operator[] (x)")
    assert page.text("#matched") == "Matched 14.29% (1)"


def test_the_policy_stops_any_other_script(page, small):
    path = report(small)
    path.write_text(path.read_text().replace("</body>", "<script>alert(1)</script></body>"))
    page.show(path)
    [fault] = page.faults()
    assert "Content Security Policy" in fault


def test_an_empty_profile_says_why(page, small, tmp_path):
    page.show(report(Recording().finish(MS).save(tmp_path / "short.heat")))
    assert "ended too soon" in page.text("#empty") and page.isHidden("#search")
    page.show(report(small, "--focus", "nothing"))
    assert "no samples" in page.text("#empty") and "--focus" in page.text("#notices")


def test_a_stack_30000_deep(page, tmp_path):
    stack = ";".join(f"f{depth}" for depth in range(1, 30001))
    page.show(report(write_folded(tmp_path / "deep.folded", {stack: 3})), "hide=table")
    page.hover("#flame")
    page.evaluate("document.getElementById('flame').scrollTop = 1e9")
    box = page.box("#flame")
    page.move(box["x"] + 100, box["y"] + box["height"] - ROW / 2)
    assert page.tooltip()[0] == "f30000"
    page.press("i")
    assert page.frame_at(0.5, 1)[0] == "f30000"


def test_a_long_trunk_is_drawn_thin(page, tmp_path):
    trunk = ";".join(f"t{depth}" for depth in range(1, 61))
    page.show(report(write_folded(tmp_path / "trunk.folded", {f"{trunk};a": 3, f"{trunk};b": 1})))
    seen = [page.frame_at(0.9, depth)[:1] for depth in range(9)]
    assert seen[:2] == [["all"], ["t1"]] and seen[-3:] == [["t60"], ["b"], []]
    page.press("f")
    assert page.isHidden("#functions") and page.frame_at(0.9, 30)[0] == "t30"


def test_rows_below_the_window_come_with_scrolling(page, tmp_path):
    deep = ";".join(f"t{depth}" for depth in range(99))
    page.move(0, 0)
    page.show(report(write_folded(tmp_path / "deep.folded", {f"a;{deep}": 1, "b": 1})))
    page.press("PageDown")
    page.until(f"document.getElementById('flame').scrollHeight === {101 * ROW}")


def test_matches_are_brought_into_view_one_by_one(page, tmp_path):
    deep = ";".join(f"t{depth}" for depth in range(1, 61))
    stacks = {f"a;{deep};needle1": 3, f"b;{deep};needle2": 2}
    page.show(report(write_folded(tmp_path / "deep.folded", stacks)))
    page.fill("#search", "needle")
    assert page.evaluate("document.getElementById('flame').scrollTop") > 30 * ROW
    for name in ("needle1", "needle2", "needle1"):
        page.press("Enter")
        assert page.tooltip()[0] == name


def test_long_names_are_shortened_and_keep_their_meaning(page, tmp_path):
    names = {
        "std::vector<std::pair<int, long>, std::allocator<int> >::operator[]": "vector::operator[]",
        "ns::Matrix<double, 3, 3, ns::RowMajor>::operator<<(int, char) const": "Matrix::operator<<",
        "Lorg/mozilla/javascript/ScriptableObject;.getSlot_[j]": "ScriptableObject.getSlot_[j]",
        "github.com/some/body/internal/server.(*Conn).serve": "server.(*Conn).serve",
        "<alloc::vec::Vec<T, A> as core::ops::drop::Drop>::drop": "Vec::drop",
        "simplelog::termlog::TermLogger::new::h94d15a7bc0cbc21f": "TermLogger::new",
        "get (/usr/lib/python3/dist-packages/requests/api.py)_[p]": "get",
    }
    recording = Recording()
    for i, name in enumerate(names):
        recording.add(0, [Frame(name)], values={"cpu-time": 10 - i})
    page.show(report(recording.finish(MS).save(tmp_path / "long.heat")))
    assert [row[-1] for row in page.table()] == list(names.values())
    assert page.texts("#functions small") == ["requests/api.py"]
    page.fill("#search", "^get$")
    assert len(page.table()) == 1 and page.text("#detail h2").startswith("get")


def test_an_endless_name_leaves_room_for_its_figures(page, tmp_path):
    recording = Recording([("v" * 500, "count")]).add(0, "W" * 50000, values={"v" * 500: 7})
    page.show(report(recording.finish(MS).save(tmp_path / "endless.heat")))
    assert page.frame_at(0.5, 2)[1:3] == ["Total", "7"]
    tooltip, figures = page.box("#tooltip"), page.box("#tooltip table")
    assert figures["y"] < tooltip["y"] + tooltip["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 1400


def test_a_huge_profile_is_thinned_and_stays_exact(page, tmp_path):
    tail = ";".join(f"t{depth}" for depth in range(20))
    stacks = {f"main;many;u{i % 200};v{i // 200};{tail}": 1 for i in range(25000)}
    page.show(report(write_folded(tmp_path / "huge.folded", {**stacks, "main;hot": 15000})))
    assert "thinned" in page.text("#notices")
    assert page.frame_at(0.3, 2) == ["many", "Total", "25,000", "62.50%", "Self", "0", "0.00%"]
    assert page.frame_at(0.001, 3)[1:3] == ["Total", "125"]
    assert page.frame_at(0.001, 4)[0] == "[thinned]"
    assert page.table()[0] == ["25,000", "62.50%", "25,000", "62.50%", "t19"]
    page.press("i")
    assert page.frame_at(0.3, 1) == ["t19", "Self", "25,000", "62.50%"]


def test_a_comparison(page, tmp_path):
    stacks = {
        "main;a": "1000 3000",
        "main;b": "2000 2010",
        "main;old": "990 0",
        "main;c": "500 500",
    }
    stackheat("diff", write_folded(tmp_path / "two.folded", stacks), "-o", tmp_path / "diff.html")
    page.show(tmp_path / "diff.html")
    assert page.table()[:2] == [
        ["1,000", "+2,000", "+200.0%", "1,000", "+2,000", "+200.0%", "grew", "a"],
        ["990", "-990", "-100.0%", "990", "-990", "-100.0%", "vanished", "old"],
    ]
    main = ["main", "Total", "4,490 → 5,510", "+1,020", "+22.7%", "Self", "0 → 0", "0", ""]
    assert page.frame_at(0.5, 1) == main
    assert [page.frame_at(across, 2)[0] for across in (0.2, 0.6, 0.85, 0.95)] == [
        "b",
        "a",
        "c",
        "old",
    ]
    grew, vanished = page.pixel(0.6, 2), page.pixel(0.95, 2)
    assert grew[0] > grew[2] + 100 and vanished[2] > vanished[0] + 100
    assert page.texts("#findings li")[0] == "a grew: +2,000 (+200.0%) in its own code."
    page.click("nav >> text=After")
    assert [page.frame_at(across, 2)[0] for across in (0.2, 0.6, 0.95)] == ["a", "b", "c"]


def svg_frame(name):
    return f"#frames g:has(title:text-matches('^{name} ')) rect"


def test_the_svg_zooms_and_searches(page, small):
    page.show(svg(small, "--nametype", "Code:"))
    assert page.box(svg_frame("draw"))["width"] == pytest.approx(295, abs=1)
    page.click(svg_frame("draw"), {"position": {"x": 200, "y": 5}})
    assert page.text("#details") == "Code: draw (25 samples, 25.00%)"
    assert page.texts("#frames g:visible text") == ["all", "main", "draw", "read"]
    assert page.box(svg_frame("draw"))["width"] == pytest.approx(1180, abs=1)
    page.click("#unzoom")
    assert page.box(svg_frame("parse"))["width"] == pytest.approx(708, abs=1)

    page.answer("parse|read|^f")
    page.click("#search")
    assert page.text("#matched") == "Matched: 100.00%" and len(page.texts(".matched")) == 6
    page.click("#search")
    assert page.texts(".matched") == []
    page.open(small.with_suffix(".svg").as_uri() + "?s=read")
    assert page.text("#matched") == "Matched: 75.00%"


def test_names_stay_text_in_the_svg(page, hostile):
    page.show(svg(hostile, "--width", "1390", "--fontsize", "6", "--countname", "ms (cpu)"))
    page.press("Escape")
    assert sorted(page.texts("#frames text")) == sorted(["all", *HOSTILE, "esc\\x1b[31m\ufffd"])


def test_the_metrics_page(page, tmp_path):
    counts = [{"a": 10, "b": 5}, {"a": 30, "b": 0}, {"a": 80, "b": 10}, {"a": 20, "b": 5}]
    (tmp_path / "stat").write_text(perf_stat(*counts))
    formulas = ["--define=ratio=a/b", "--define=lacking=c", "--define=<img src onerror>=a"]
    stackheat("metrics", tmp_path / "stat", *formulas, "-o", tmp_path / "metrics.html")
    page.open((tmp_path / "metrics.html").as_uri())
    page.wait(".card")
    assert page.texts(".card h2") == ["ratio", "<img src onerror>"]
    assert page.texts(".overall") == ["7", "140"]
    assert page.texts(".missing :is(th, td)") == ["lacking", "no counter c"]
    # Between 0 and 8, with a gap where it is undefined.
    line = page.getAttribute(".card:first-child .line", "d")
    assert re.findall(r"M([\d.]+)", line) == ["0.0", "500.0"]
    assert re.findall(r"V([\d.]+)H", line) == ["75.00", "0.00", "50.00"]

    box = page.box(".card:first-child .plot")
    page.move(box["x"] + 0.6 * box["width"], box["y"] + 10)
    assert page.tooltip() == ["2.00 s to 3.00 s", "ratio", "8", ""]
    assert len(page.texts(".cursor:visible")) == 2
    page.fill("#search", "RAT")
    assert page.texts(".card h2") == ["ratio"]
