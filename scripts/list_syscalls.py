"""Writes the names of the system calls in the compiler's headers, as rows of a C array."""

import re
import subprocess
import sys
from pathlib import Path

output, *compiler = sys.argv[1:]
macros = subprocess.run(
    [*compiler, "-E", "-dM", "-x", "c", "-"],
    input="#include <sys/syscall.h>\n",
    capture_output=True,
    text=True,
    check=True,
).stdout
names = sorted(re.findall(r"^#define SYS_(\w+) ", macros, re.MULTILINE))
Path(output).write_text("".join(f'[SYS_{name}] = "{name}",\n' for name in names))
