"""What the scripts that make the tables of interpreters' offsets have in common."""

import subprocess
import tempfile
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

RUNTIME = Path(__file__).resolve().parent.parent / "src/runtime"


def evaluate(prelude: str, expressions: Mapping[str, str], flags: Sequence[str]) -> dict[str, int]:
    """The value of each C expression, as the compiler works it out after `prelude`."""
    prints = "".join(f'printf("%ld\\n", (long)({text}));\n' for text in expressions.values())
    source = f"{prelude}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "offsets"
        command = ["cc", "-w", "-O1", *flags, "-xc", "-", "-o", str(program)]
        subprocess.run(command, input=source, text=True, check=True)
        values = subprocess.check_output([program], text=True).split()
    return dict(zip(expressions, map(int, values), strict=True))


def write_table(language: str, rows: Iterable[tuple[str, Mapping[str, object]]]) -> None:
    """Writes a designated initialiser for each titled row."""
    text = f"/* Made by scripts/offsets_{language}.py. */\n"
    for title, fields in rows:
        # A no-break space keeps each field on one line.
        body = " ".join(f".{k} = {v},".replace(" ", "\xa0") for k, v in fields.items())
        lines = textwrap.fill(body, 100, initial_indent=" " * 4, subsequent_indent=" " * 4)
        text += f"/* {title} */\n{{\n{lines}\n}},\n".replace("\xa0", " ")
    (RUNTIME / f"{language}_offsets.inc").write_text(text)
