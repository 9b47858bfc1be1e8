"""The check of includes finds each kind of breach."""

import pytest

from lint import layers


@pytest.mark.parametrize(
    ("includes", "fault"),
    [
        ({"cli/a.c": "base/b.h", "base/b.h": "generated.h"}, None),
        ({"base/b.h": "cli/a.h", "cli/a.h": "generated.h"}, "above it"),
        ({"store/a.h": "store/b.h", "store/b.h": "store/a.h"}, "circle"),
        ({"jit/a.c": "runtime/b.h", "runtime/b.h": "jit/c.h", "jit/c.h": "none.h"}, "circle"),
        ({"collector/a.c": "capture/b.h", "capture/b.h": "generated.h"}, "behind capture.h"),
        ({"misc/a.c": "generated.h"}, "no place"),
    ],
)
def test_breach_is_found(tmp_path, includes, fault):
    for name, included in includes.items():
        path = tmp_path / "userspace" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#include "{included}"\n')
    assert [fault in message for message in layers.faults(tmp_path)] == ([True] if fault else [])


def test_type_name_is_defined_once(tmp_path):
    (tmp_path / "userspace/base").mkdir(parents=True)
    (tmp_path / "userspace/base/a.h").write_text("typedef struct Site Site;\n")
    (tmp_path / "userspace/base/a.c").write_text("struct Site {\n};\n")
    assert not list(layers.faults(tmp_path))
    (tmp_path / "userspace/base/b.c").write_text("typedef struct {\n} Site;\n")
    assert ["also defined" in message for message in layers.faults(tmp_path)] == [True]
