"""export -f svg, read back as XML."""

import random
import re
import subprocess
from collections import Counter
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from harness import stackheat
from recordings import APP, MS, SECOND, Recording, Thread

SVG = "{http://www.w3.org/2000/svg}"
SMALL = "main;b;leaf 30\nmain;a;leaf 50\nmain;b 20\n"


class Box(NamedTuple):
    path: str
    details: str
    x: float
    y: float
    width: float
    height: float
    fill: str


def boxes_of(document):
    path, boxes = [], []
    for group in ElementTree.fromstring(document).iterfind(f"{SVG}g/{SVG}g"):
        name, _, details = group[0].text.rpartition(" (")
        path[int(group.get("data-depth")) :] = [name]
        place = (float(group[1].get(key)) for key in ("x", "y", "width", "height"))
        boxes.append(Box(";".join(path[1:]), details[:-1], *place, group[1].get("fill")))
    return boxes


def draw(text, *options):
    return stackheat("export", "-", "-f", "svg", *options, input=text).stdout


def by_path(text, *options):
    return {box.path: box for box in boxes_of(draw(text, *options))}


def test_frames_are_sorted_by_name_and_as_wide_as_their_share():
    assert [box[:2] + (box.x, box.width) for box in boxes_of(draw(SMALL, "--width", 120))] == [
        ("", "100 samples, 100.00%", 10, 100),
        ("main", "100 samples, 100.00%", 10, 100),
        ("main;a", "50 samples, 50.00%", 10, 50),
        ("main;a;leaf", "50 samples, 50.00%", 10, 50),
        ("main;b", "50 samples, 50.00%", 60, 50),
        ("main;b;leaf", "30 samples, 30.00%", 60, 30),
    ]


def test_the_order_of_lines_changes_nothing():
    assert draw(SMALL) == draw("".join(sorted(SMALL.splitlines(keepends=True))), "--hash")


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("minwidth", [0, 0.13, 1.7])
def test_exactly_the_wide_frames_are_drawn(reverse, minwidth):
    rng = random.Random(7)
    totals, lines = Counter(), []
    for _ in range(3000):
        stack = [f"f{int(rng.expovariate(0.8))}" for _ in range(rng.randrange(1, 9))]
        amount = rng.choice([1, 1, 2, 90])
        lines.append(f"{';'.join(stack)} {amount}\n")
        for depth in range(len(stack) + 1):
            totals[";".join((stack[::-1] if reverse else stack)[:depth])] += amount
    boxes = by_path("".join(lines), "--minwidth", f"{minwidth}%", *["--reverse"] * reverse)
    drawn = {path: int(box.details.split()[0].replace(",", "")) for path, box in boxes.items()}
    assert drawn == {path: n for path, n in totals.items() if n >= totals[""] * minwidth / 100}


def test_options_under_the_names_of_flamegraph_pl():
    options = ["--title", "T<", "--subtitle", "S&", "--notes", "N--", "--fonttype", 'A"B']
    options += ["--fontsize", 9, "--bgcolors", "#102030", "--countname", "bytes", "--height", 30]
    document = draw(SMALL, *options, "--inverted", "--color=blue", "--minwidth", 400)
    root, boxes = ElementTree.fromstring(document), boxes_of(document)
    assert {"T<", "S&"} <= {text.text for text in root.iterfind(f"{SVG}text")}
    assert (
        root.find(f"{SVG}desc").text == "N--" and root.find(f"{SVG}rect").get("fill") == "#102030"
    )
    assert root.get("font-family").startswith('A"B') and root.get("font-size") == "9"
    assert boxes[1].details == "100 bytes, 100.00%" and boxes[1].y - boxes[0].y == 30
    assert all(box.fill[5:] > box.fill[1:3] for box in boxes)
    assert "main;b;leaf" not in [box.path for box in boxes]
    upright = boxes_of(draw(SMALL))
    assert upright[0].y - upright[1].y == 16


@pytest.mark.parametrize(
    "option",
    [
        "--colors=pink",
        "--bgcolors=#12",
        "--minwidth=wide",
        "--minwidth=-1",
        "--width=20",
        "--fontsize=-3",
    ],
)
def test_a_bad_option_is_refused_before_any_input(option):
    result = stackheat("export", "absent", "-f", "svg", option, status=2)
    assert option.partition("=")[0] in result.stderr


def test_amounts_are_multiplied_by_the_factor():
    boxes = by_path("a 1500\nb 500\n", "--factor=0.001", "--countname=ms", "--cp")
    assert boxes["a"].details == "1.5 ms, 75.00%"


def test_a_flame_chart_starts_at_the_last_line_and_merges_only_neighbours():
    text = "m;b 39\nm;a 30\nm;tiny;y 1\nm;b;x 10\nm;b 20\n"
    boxes = boxes_of(draw(text, "--flamechart", "--width", 120, "--minwidth", 2))
    assert [(box.path, box.x - 10, box.width) for box in boxes[1:]] == [
        ("m", 0, 100),
        ("m;b", 0, 30),
        ("m;b;x", 20, 10),
        ("m;a", 31, 30),
        ("m;b", 61, 39),
    ]


def test_a_recording_in_its_units_with_its_quality(tmp_path):
    other = Thread(100, "app", 101, "worker")
    recording = Recording()
    for time, stack, thread in [(2, "b", APP), (1, "c", other), (1, "a", APP), (3, "b", APP)]:
        recording.add(time * MS, stack, thread)
    path = recording.finish(SECOND).save(tmp_path / "app.heat")
    document = stackheat("export", path, "-f", "svg", "--flamechart").stdout
    assert "4 samples at 1000 Hz, 100% complete stacks" in document
    assert [box[:2] for box in boxes_of(document)[2:]] == [
        ("app;a", "1.00 ms, 25.00%"),
        ("app;b", "2.00 ms, 50.00%"),
        ("app;c", "1.00 ms, 25.00%"),
    ]


def test_two_columns_draw_a_differential_graph():
    text = "p;a 10 30\np;b 10 30\nq 60 40\n"
    boxes = by_path(text, "--width", 120)
    assert boxes["p"].details == "60 samples, 60.00%; total +40, +200.0%; self 0"
    assert (boxes["p"].width, boxes["p"].fill) == (60, "#ffffff")
    red, blue = boxes["p;a"].fill, boxes["q"].fill
    assert red[1:3] > red[5:] and blue[1:3] < blue[5:]
    assert by_path(text, "--negate")["q"].fill == red


def test_negative_amounts_are_drawn_as_a_change():
    boxes = by_path("m;up 30\nm;down -10\n", "--width", 120)
    assert (boxes["m;up"].width, boxes["m;down"].width) == (75, 25)
    assert "total -10," in boxes["m;down"].details and "total +20," in boxes["m"].details


def test_xmllint_accepts_any_bytes():
    rng = random.Random(3)
    pieces = [bytes([byte]) for byte in range(1, 256) if byte not in b"\n\r;"]
    pieces += [b"]]>", b"</script>", b"<!--", "\ufffe\uffff".encode(), b"\xed\xa0\x80"] * 9
    names = [b"f" + b"".join(rng.choices(pieces, k=40)) + b"x" for _ in range(60)]
    text = b"main;plain 1\n" * 500 + b"".join(b"main;%s 100\n" % name for name in names)
    options = ["--width", 9000, "--title", "\x01]]>", "--notes", "-->\x02"]
    document = stackheat("export", "-", "-f", "svg", *options, input=text, text=False).stdout
    subprocess.run(["xmllint", "--noout", "-"], input=document, check=True)
    assert len(boxes_of(document)) == 3 + len(names)


def test_a_stack_30000_deep():
    document = draw(";".join(["f"] * 30000) + " 1\n")
    assert max(map(int, re.findall(r'data-depth="(\d+)"', document))) == 30000


def test_an_empty_profile_says_so():
    document = draw(SMALL, "--focus", "nothing")
    assert boxes_of(document) == [] and "No samples" in document


def test_a_long_caption_is_broken_into_lines():
    subtitle = " ".join(["word"] * 50)
    root = ElementTree.fromstring(draw(SMALL, "--subtitle", subtitle, "--width", 400))
    lines = [text.text for text in root.iterfind(f"{SVG}text[@class='caption']")]
    assert " ".join(lines) == subtitle and max(map(len, lines)) < 60
