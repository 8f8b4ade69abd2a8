from check_layers import violations


def test_an_include_against_the_order_is_found(tmp_path):
    files = {
        "src/store/fine.c": '#include "base/vec.h"\n#include "store/writer.h"\n',
        "src/base/up.c": '#include "model/profile.h"\n',
        "src/store/sideways.c": '\n#include "query/filter.h"\n',
        "target/leak.c": '#include "base/vec.h"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    places = [line.split(": ")[0] for line in violations(tmp_path)]
    assert places == ["src/base/up.c:1", "src/store/sideways.c:2", "target/leak.c:1"]
