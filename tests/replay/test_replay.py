"""A bundle gives the incident that it was saved for."""

import json
import re
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.rig import Rig
from tests.virtual_time import run_virtually, virtual
from vllm_watchdog.cli import main
from vllm_watchdog.replay import Damaged, play, read_bundle
from vllm_watchdog.simulator import SCENARIOS, Simulator
from vllm_watchdog.target import Scale

DATA = Path(__file__).parents[1] / "data"
SAME = ("target", "url", "labels", "severity", "state", "reason", "summary", "numbers", "cause", "remedy", "outcome")
TIMES = ("began_at", "opened_at", "closed_at")
ALERTING = [
    name
    for name, s in SCENARIOS.items()
    if s.page_within or name == "slow" or s.expect.startswith(("saturated", "misc"))
]


def replayed(capsys, *words):
    assert main(["replay", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["incidents"]


def assert_same(again, first, within=0.002):
    """A replay that begins in the middle of a window learns from a part of it, so its prices differ a little."""
    assert again["numbers"] == pytest.approx(first["numbers"], rel=0.02, abs=0.02)
    if first["reason"] == "slow":
        again, first = (
            {**each, "summary": re.sub(r"[\d.]+ (times|ms)", "", each["summary"])} for each in (again, first)
        )
    assert {key: again[key] for key in SAME if key != "numbers"} == {
        key: first[key] for key in SAME if key != "numbers"
    }
    for key in TIMES:
        assert bool(again[key]) == bool(first[key])
        assert not first[key] or abs(seconds(again[key]) - seconds(first[key])) <= within, key


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("name", [name for name in ALERTING if name not in ("wrong-model", "hang-without-key")])
@pytest.mark.parametrize("history", [0, 900])  # with the second, the start has been dropped from the recording
@virtual
async def test_each_scenario_replays_to_the_same_incident(tmp_path, capsys, name, history):
    scenario = SCENARIOS[name]
    async with Rig(scenario.simulator(), target=scenario.target | {"labels": {"team": "a"}}) as rig:
        for engine in rig.sim.engines:
            engine.stride = 0.5
        await rig.pass_(scenario.settle + history)
        scenario.begin(rig.sim)
        while not rig.incidents:
            await rig.pass_(10)
        scenario.end(rig.sim)
        await rig.pass_(150)
        (first,) = [incident.to_json() for incident in rig.incidents]
        (again,) = replayed(capsys, await rig.bundle(tmp_path))
    assert first["closed_at"]
    assert_same(again, first)


@pytest.mark.parametrize("targets", [1, 1000])
@virtual
async def test_the_start_of_a_hang_stays_in_the_recording_through_a_restart_and_a_load(tmp_path, capsys, targets):
    async with Rig(Simulator(users=2, longest_prompt=300)) as rig:
        rig.runner.fit(Scale(targets))
        rig.sim.engine.stride = 0.5
        await rig.pass_(700)
        rig.sim.engine.freeze()
        await rig.pass_(400)
        rig.sim.kill()
        await rig.pass_(100)
        rig.sim.restart()
        await rig.pass_(150)
        bundle = await rig.bundle(tmp_path)
        assert_same(*replayed(capsys, bundle), rig.incidents[0].to_json())
    with zipfile.ZipFile(bundle) as files:
        rows = map(json.loads, files.read("recording.jsonl").splitlines())
        assert next(row["at"] for row in rows if row.get("kind") == "Scrape") <= 700 - (600 if targets == 1 else 300)


@pytest.mark.parametrize(
    ("server", "target", "wait"), [({"listening": False}, {}, 1830), ({}, {"idle_alert_after": "30m"}, 1830)]
)
@virtual
async def test_a_slow_deadline_keeps_its_whole_history(tmp_path, capsys, server, target, wait):
    async with Rig(Simulator(**server), target=target) as rig:
        await rig.pass_(wait)
        (again,) = replayed(capsys, await rig.bundle(tmp_path))
        assert (again["reason"], again["opened_at"]) == tuple(
            map(rig.incidents[0].to_json().get, ("reason", "opened_at"))
        )


@pytest.fixture(scope="module")
def freeze(tmp_path_factory):
    """A freeze of 45 s that paged, with its cause in the log and a secret that looks like a number."""
    folder = tmp_path_factory.mktemp("freeze")
    (folder / "log").touch()

    async def record():
        async with Rig(Simulator(users=2), target={"log_file": folder / "log", "api_key": "0000"}) as rig:
            await rig.pass_(20)
            rig.sim.engine.freeze()
            (folder / "log").write_text(
                "INFO 01-15 08:00:20 [shm_broadcast.py:1] "
                "No available shared memory broadcast block found in 60 seconds.\n"
            )
            await rig.pass_(45)
            rig.sim.engine.thaw()
            await rig.pass_(60)
            return await rig.bundle(folder), rig.incidents[0].to_json()

    return run_virtually(record())


def test_the_cause_is_replayed_too(freeze, capsys):
    (again,) = replayed(capsys, freeze[0])
    assert again["cause"]
    assert_same(again, freeze[1])
    assert main(["replay", str(freeze[0])]) == 0
    assert "critical: e0 is hung (no_progress)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("settings", "after"),
    [
        ("defaults: {hung_after: 60s}", None),
        ("defaults: {hung_after: 20}", 20),
        ("targets: [{name: e0, url: a, hung_after: 40}, {url: b, hung_after: 9}]", 40),
        ("defaults: {hung_after: 15}\ntargets: [a, b]", 15),
    ],
)
def test_other_settings_show_what_they_would_have_done(freeze, tmp_path, capsys, settings, after):
    (tmp_path / "other.yaml").write_text(settings)
    found = replayed(capsys, freeze[0], "--config", tmp_path / "other.yaml")
    waits = [seconds(incident["opened_at"]) - seconds(incident["began_at"]) for incident in found]
    assert waits == ([pytest.approx(after + 1, abs=1.5)] if after else [])


def test_an_unpacked_bundle_and_its_recording_alone_replay_too(freeze, tmp_path, capsys):
    zipfile.ZipFile(freeze[0]).extractall(tmp_path)
    text = (tmp_path / "recording.jsonl").read_text()
    (tmp_path / "recording.jsonl").write_text("\ufeff" + text + '{"kind": "FromTheFuture"}\n', newline="\r\n")
    for path in (tmp_path, tmp_path / "recording.jsonl"):
        assert_same(replayed(capsys, path)[0], freeze[1])
    assert "FromTheFuture" in read_bundle(tmp_path).notes[0]


@pytest.mark.parametrize("path", sorted(DATA.glob("bundle-*.zip")), ids=lambda path: path.name)
def test_the_bundles_of_every_release_replay(path, capsys):
    first = json.loads(zipfile.ZipFile(path).read("incident.json"))
    again = replayed(capsys, path)[-1]
    assert (again["state"], again["reason"], again["labels"]) == (first["state"], first["reason"], first["labels"])
    assert seconds(again["opened_at"]) == pytest.approx(seconds(first["opened_at"]), abs=2.1)


def edited(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            if (data := change(old.read(member)) if member == name else old.read(member)) is not None:
                new.writestr(member, data)
    return target


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("FORMAT", lambda _: None, "holds no FORMAT"),
        ("FORMAT", lambda _: b"9\n", "upgrade"),
        ("FORMAT", lambda _: b"1\n" * 40_000_000, "limit of 64 MB"),
        ("recording.jsonl", lambda _: None, "holds no recording.jsonl"),
        ("recording.jsonl", lambda data: data[:-9], "is not a JSON object"),
        ("recording.jsonl", lambda data: data.partition(b"\n")[0], "no observations"),
        ("recording.jsonl", lambda data: data.partition(b"\n")[2], "format: Field required"),
        ("recording.jsonl", lambda data: data.replace(b'"format":1', b'"format":2'), "newer release"),
        ("recording.jsonl", lambda data: data.replace(b'"running":', b'"running":"many","x":'), "running"),
        ("recording.jsonl", lambda data: data + b'{"kind":"Tick","at":1e300}', "out of range"),
        ("recording.jsonl", lambda data: data + b'{"kind":"Tick","at":NaN}', "damaged"),
        ("recording.jsonl", lambda data: data + b'{"kind":"LogEnd","at":1,"text":"","last_word":"x"}', "damaged"),
    ],
)
def test_a_damaged_bundle_says_what_is_wrong(freeze, tmp_path, capsys, name, change, words):
    assert main(["replay", str(edited(freeze[0], tmp_path / "b.zip", name, change))]) == 3
    assert words in capsys.readouterr().err


def test_a_missing_file_and_a_damaged_old_bundle(tmp_path, capsys):
    old = edited(DATA / "bundle-1-busy.zip", tmp_path / "b.zip", "incident.json", lambda _: b"[]")
    for path, words in ((tmp_path / "none.zip", "No such file"), (old, "format 1")):
        assert main(["replay", str(path)]) == 3
        assert words in capsys.readouterr().err


@given(st.floats(0, 1), st.binary(max_size=8), st.integers(0, 5000))
def test_no_damage_to_the_file_is_worse_than_an_error(freeze, place, noise, lost):
    data, path = freeze[0].read_bytes(), freeze[0].with_name("damaged.zip")
    path.write_bytes(data[: int(place * len(data))] + noise + data[int(place * len(data)) + lost :])
    try:
        assert [incident.reason for incident in play(read_bundle(path), {})] == ["no_progress"]
    except Damaged as damage:
        assert str(damage)


def test_real_vllm_through_changes_of_load_then_steps_4_times_as_long_from_514_s_and_20_times_from_705_s():
    recorded = read_bundle(DATA / "real-cpu-slowdowns.zip")
    warned, paged = play(recorded, {})
    assert (warned.reason, warned.severity, paged.reason, paged.severity) == ("slow", "warning", "slow", "critical")
    assert 514 < warned.opened_at - recorded.epoch <= 514 + 180 and paged.opened_at - recorded.epoch <= 705 + 100


@pytest.mark.parametrize("targets", [1, 1000])
@virtual
async def test_restarts_that_are_minutes_apart_replay_to_the_same_warning(tmp_path, capsys, targets):
    async with Rig() as rig:
        rig.runner.fit(Scale(targets))
        for _ in range(3):
            await rig.pass_(420)
            rig.sim.restart()
        await rig.pass_(30)
        (again,) = replayed(capsys, await rig.bundle(tmp_path))
        assert again["reason"] == rig.incidents[0].reason == "restarting"
