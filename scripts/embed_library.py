"""Makes a C file of the preloaded library. Usage: embed_library.py LIBRARY OUTPUT"""

import sys
from pathlib import Path

if __name__ == "__main__":
    content = Path(sys.argv[1]).read_bytes()
    octal = "".join(f"\\{byte:o}" for byte in content)
    Path(sys.argv[2]).write_text(
        "#include <stddef.h>\n"
        f'const char preload_library[] = "{octal}";\n'
        f"const size_t preload_library_size = {len(content)};\n"
    )
