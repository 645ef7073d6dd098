"""What a server's command line says."""

import pytest

from vllm_watchdog.processes.arguments import read


@pytest.mark.parametrize(
    ("flags", "other_hosts"),
    [
        ("-tp 2 -dp 2", False),
        ("--nnodes 1 --distributed-executor-backend mp", False),
        ("-n 2", True),
        ("--nnodes=2", True),
        ("-dpl 1", True),
        ("-dpn 0", True),
        ("-dpr=4", True),
        ("--data_parallel_size_local 1", True),
        ("--data-parallel-backend ray", True),
        ("-dpb ray", True),
        ("--distributed-executor-backend=ray", True),
        ("--config /one.yaml", False),
        ("--config two.yaml", True),
        ("--config absent.yaml", True),
    ],
)
def test_each_way_to_name_other_hosts_is_seen(flags, other_hosts, tmp_path):
    for folder, name, text in (("root", "one", "tensor-parallel-size: 2"), ("cwd", "two", "nnodes: 2")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{name}.yaml").write_text(text)
    assert read(["vllm", "serve", "m", *flags.split()], tmp_path).other_hosts == other_hosts


def test_the_connector_is_read_from_the_config_file_too(tmp_path):
    (tmp_path / "cwd").mkdir()
    (tmp_path / "cwd/c.yaml").write_text("kv-transfer-config: {kv_connector: P2pNcclConnector}")
    assert read(["vllm", "serve", "--config", "c.yaml"], tmp_path).connector == "P2pNcclConnector"
