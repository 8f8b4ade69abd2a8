"""stackheat report as a command. The page itself is tested in browser/."""

import os
import pty
import subprocess

from harness import STACKHEAT, stackheat

TEXT = "main;hot<int> 9\nmain;cold 1\n"


def test_a_pipe_gets_the_page_with_a_summary_that_needs_no_script():
    page = stackheat("report", "-", input=TEXT).stdout
    summary = page[page.index("<noscript>") : page.index("</noscript>")]
    assert page.startswith("<!DOCTYPE html>") and "9  hot&lt;int&gt;\n" in summary
    assert page == stackheat("report", "-", input=TEXT).stdout


def test_on_a_terminal_the_page_goes_to_a_file(tmp_path):
    (tmp_path / "app.folded").write_text(TEXT)
    ends = pty.openpty()
    try:
        subprocess.run(
            [STACKHEAT, "report", "app.folded"], stdout=ends[1], cwd=tmp_path, check=True
        )
    finally:
        for end in ends:
            os.close(end)
    assert "hot&lt;int&gt;" in (tmp_path / "app.html").read_text()


def test_a_failure_has_one_message_and_destroys_nothing(tmp_path):
    source, old = tmp_path / "app.folded", tmp_path / "old.html"
    source.write_text(TEXT)
    old.write_text("old")
    stackheat("report", tmp_path / "absent", "-o", old, status=1)
    stackheat("report", source, "-o", source, status=2)
    assert (old.read_text(), source.read_text()) == ("old", TEXT)
    for path, cause in [("/dev/full", "No space left"), (tmp_path / "a/b.html", "No such file")]:
        [message] = stackheat("report", source, "-o", path, status=1).stderr.splitlines()
        assert f"cannot write to {path}: {cause}" in message
