import json
import logging

import pytest

from vllm_watchdog.config import Target, load


def groups(*addresses, **labels):
    return json.dumps([{"targets": addresses, "labels": labels}], indent="\t")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "targets.json"


async def test_a_found_target_equals_the_same_one_written_out(discover, file):
    file.write_text(groups("a:8000", team="search"))
    defaults = {"api_key": "block-key", "hung_after": "1m", "labels": {"team": "none", "site": "x"}}
    source = await discover(type="file", path=file, scheme="https", defaults=defaults).step()
    written = Target(**{**defaults, "url": "https://a:8000", "labels": {"team": "search", "site": "x"}})
    assert source.targets == [written]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", groups("http://a:1/v1", "[fd00::1]:2", gpus=8, spot=True, none=None)),
        ("t.yml", "- targets: [http://a:1/v1, '[fd00::1]:2']\n  labels: {gpus: 8, spot: true, none: }\n- targets:\n"),
    ],
)
async def test_formats(discover, tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding=encoding)
    source = await discover(type="file", path=tmp_path / name).step()
    assert [target.url for target in source.targets] == ["http://[fd00::1]:2", "http://a:1"]
    assert source.targets[0].labels == {"gpus": "8", "spot": "true"}


async def test_labels_cannot_set_anything_else(discover, file):
    labels = {"__scheme__": "https", "severity": "none", "target": "b", "not-valid": "x", "model": "a\nb"}
    file.write_text(groups("a:1", **labels))
    source = await discover(type="file", path=file).step()
    assert source.targets == [Target(url="a:1", labels={"model": "a b"})]


async def test_credentials_stay_in_their_block(discover, file, tmp_path):
    file.write_text(groups("a:1"))
    blocks = [{"type": "file", "path": file.name, "defaults": own} for own in ({"api_key": "own-key"}, {})]
    shared = {"api_key": "static-key", "headers": {"X-Key": "static-header"}, "interval": 7}
    (tmp_path / "config.yaml").write_text(json.dumps({"defaults": shared, "discovery": blocks}))
    found = [
        (await discover(**block.model_dump()).step()).targets[0]
        for block in load(tmp_path / "config.yaml", environ={}).discovery
    ]
    assert [(each.api_key, each.headers, each.interval) for each in found] == [("own-key", {}, 7), (None, {}, 7)]


async def test_only_changes_are_reported(discover, file):
    watched = discover(type="file", path=file)
    for addresses in ([], [], ["a:1", "b:1"], ["b:1", "a:1", "a:1"], ["b:1"]):
        file.write_text(groups(*addresses))
        await watched.step()
    assert watched.changes == [[], ["a:1", "b:1"], ["b:1"]]


@pytest.mark.parametrize("name", ["t.json", "t.yaml"])
@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        '[{"targets": ["b:1"',
        pytest.param("[" * 2000, id="deep"),
        "{}",
        '["b:1"]',
        '[{"target": ["b:1"]}]',
        '[{"targets": "b:1"}]',
        '[{"targets": [null]}]',
        groups("b:1", team=["x"]),
        groups(""),
        groups("b:port"),
        groups("ftp://b"),
        groups("b:1?key=hunter22"),
        groups("user:hunter22@b:1"),
    ],
)
async def test_a_bad_file_keeps_the_last_list(discover, tmp_path, name, text):
    file = tmp_path / name
    file.write_text(groups("a:1"))
    watched = discover(type="file", path=file)
    await watched.step()
    file.unlink() if text is None else file.write_text(text)
    source = await watched.step()
    assert (watched.names, watched.changes, source.failures) == (["a:1"], [["a:1"]], 1)
    assert source.error
    assert "hunter22" not in source.error


async def test_one_line_for_an_outage_and_one_for_its_end(discover, file, caplog):
    caplog.set_level(logging.INFO)
    watched = discover(type="file", path=file)
    await watched.step()
    source = await watched.step()
    assert (source.targets, source.error) == (None, f"cannot read {file}: No such file or directory")
    file.write_text(groups("a:1"))
    await watched.step()
    await watched.step()
    assert (source.error, source.failures) == ("", 2)
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]


async def test_a_glob_follows_its_folder(discover, tmp_path):
    folder = tmp_path / "sd"
    watched = discover(type="file", path=folder / "*.json")
    assert "cannot read" in (await watched.step()).error
    folder.mkdir()
    await watched.step()
    (folder / "1.json").write_text(groups("a:1", origin="first"))
    (folder / "2.json").write_text(groups("a:1", "b:1", origin="second"))
    (folder / ".3.json").write_text("[{")
    source = await watched.step()
    assert [target.labels["origin"] for target in source.targets] == ["first", "second"]
    (folder / "2.json").unlink()
    await watched.step()
    assert watched.changes == [[], ["a:1", "b:1"], ["a:1"]]


async def test_a_thousand_unchanged_targets_stay_the_same_objects(discover, file):
    addresses = [f"engine-{number}:8000" for number in range(1000)]
    file.write_text(groups(*addresses))
    watched = discover(type="file", path=file)
    before = (await watched.step()).targets
    file.write_text(groups(*addresses, "last:8000"))
    *after, _ = (await watched.step()).targets
    assert all(old is new for old, new in zip(before, after, strict=True))


async def test_null_is_no_targets_and_a_bad_file_holds_up_no_other(discover, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.json").write_text(groups(f"{name}:1"))
    watched = discover(type="file", path=tmp_path / "*.json")
    await watched.step()
    for name, text in zip("abc", ("null", "[{", groups("d:1")), strict=True):
        (tmp_path / f"{name}.json").write_text(text)
    source = await watched.step()
    assert watched.names == ["b:1", "d:1"] and "b.json" in source.error
