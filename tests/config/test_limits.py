from pathlib import Path

import pytest

from vllm_watchdog.config import ConfigError
from vllm_watchdog.config.document import read_document


def test_an_endless_file_is_refused_at_the_limit():
    with pytest.raises(ConfigError, match="over the limit of 4 MB"):
        read_document(Path("/dev/zero"))


@pytest.mark.parametrize("shape", ["[{}]", "{{<<: [{}]}}"])
def test_anchors_that_multiply_are_refused(tmp_path, shape):
    lines = [f"a{n}: &a{n} " + shape.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    (path := tmp_path / "watchdog.yaml").write_text("\n".join(["a0: &a0 {x: y}", *lines]))
    with pytest.raises(ConfigError, match="over 250,000 values"):
        read_document(path)
