"""Makes a C file of a library, as the array NAME. Usage: embed_library.py LIBRARY NAME.c"""

import sys
from pathlib import Path

if __name__ == "__main__":
    content = Path(sys.argv[1]).read_bytes()
    octal = "".join(f"\\{byte:o}" for byte in content)
    output = Path(sys.argv[2])
    output.write_text(
        "#include <stddef.h>\n"
        f'const char {output.stem}[] = "{octal}";\n'
        f"const size_t {output.stem}_size = {len(content)};\n"
    )
