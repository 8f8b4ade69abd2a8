"""Makes a C header of the viewer's bundles. Usage: embed.py HEADER FILE...

`report.js` becomes the string `report_js`, and REPORT_JS_HASH for a Content-Security-Policy.
"""

import base64
import hashlib
import sys
from pathlib import Path

# Each would end or confuse the element that a bundle stands in.
FORBIDDEN = (b"</script", b"</style", b"<!--", b"]]>")


def declare(path: Path) -> str:
    content = path.read_bytes()
    for text in FORBIDDEN:
        if text in content.lower():
            sys.exit(f"{path} holds {text.decode()}, so it cannot be embedded")
    name = path.name.replace(".", "_")
    digest = base64.b64encode(hashlib.sha256(content).digest()).decode()
    octal = "".join(f"\\{byte:o}" for byte in content)
    return (
        f'#define {name.upper()}_HASH "sha256-{digest}"\nstatic const char {name}[] = "{octal}";\n'
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("".join(declare(Path(name)) for name in sys.argv[2:]))
