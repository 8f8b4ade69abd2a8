"""The interpreters that are at hand: the system's, or with STACKHEAT_INTERPRETERS those that
scripts/interpreters has put into that folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from lab import PROGRAMS, Recording

# The system's command, the suffix of a program's file, and that of its frames.
LANGUAGES = {
    "python": ("python3", "py", "p"),
    "ruby": ("ruby", "rb", "rb"),
    "php": ("php", "php", "php"),
}


@dataclass(frozen=True)
class Interpreter:
    language: str
    name: str
    path: Path

    def command(self, lab, *arguments, program="known"):
        """Runs a scenario of the language's program whose true profile is known."""
        if not self.path.exists():
            pytest.skip(f"{self.path} is not installed")
        name = f"{program}.{LANGUAGES[self.language][1]}"
        return [self.path, lab.copy(PROGRAMS / name, name), *arguments]

    def record(self, lab, mode, *arguments, **options):
        return lab.record(mode, *self.command(lab, *arguments), **options)

    def frames(self, *names):
        """A pattern for the frames of these functions, each right under the one before."""
        suffix = LANGUAGES[self.language][2]
        return "".join(rf";{name}(?: \([^;]*\))?_\[{suffix}\]" for name in names) + ";"


def system(language):
    return Interpreter(language, language, Path("/usr/bin") / LANGUAGES[language][0])


def find(language):
    command = LANGUAGES[language][0]
    if "STACKHEAT_INTERPRETERS" not in os.environ:
        return [system(language)]
    prefixes = sorted(Path(os.environ["STACKHEAT_INTERPRETERS"]).glob(f"{language}-*"))
    return [Interpreter(language, prefix.name, prefix / "bin" / command) for prefix in prefixes]


def interpreters(*languages):
    found = [each for language in languages or LANGUAGES for each in find(language)]
    return pytest.mark.parametrize("interpreter", found, ids=[each.name for each in found])


walking_engines = pytest.mark.parametrize("mode", ["timer", "bpf"])


def attach(lab, mode, interpreter, *flags, scenario="serves"):
    """Records a scenario for a while, once it has said that it is ready."""
    target = lab.popen(interpreter.command(lab, scenario))
    assert target.stdout.readline() == "ready\n"
    lab.run(mode, "record", "-p", target.pid, "--duration", "0.7s", *flags)
    return Recording(lab.heat)


def line_of(interpreter, comment):
    source = (PROGRAMS / f"known.{LANGUAGES[interpreter.language][1]}").read_text()
    return source.count("\n", 0, re.search(comment, source).start()) + 1


def amount(stacks, pattern):
    return sum(value for stack, value in stacks.items() if re.search(pattern, f";{stack};"))
