"""What survives a restart, and what happens when the store fails."""

import asyncio
import contextlib
import json
import sqlite3
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.alerts.test_delivery import outage, recovery
from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.incidents import Incident
from vllm_watchdog.storage import Filter, Ledger, StateDirInUse, Store
from vllm_watchdog.storage.database import MIGRATIONS, Database


@virtual
async def test_an_unsent_page_an_open_incident_and_a_dead_engine_survive_a_restart(tmp_path):
    async def down(post):
        return httpx.Response(503)

    async with Rig(state_dir=tmp_path) as rig:
        rig.pager.reply = down
        await outage(rig)
        (before,) = rig.incidents
        await rig.stop()
        rig.pager.reply = None
        await rig.start()
        await rig.pass_(60)
        assert rig.verdict == "dead/unreachable"
        await recovery(rig)
        told = [(post.body["status"], post.body["commonAnnotations"]["incident"]) for post in rig.pager.got]
        assert told == [("firing", before.id), ("resolved", before.id)]


@pytest.mark.parametrize(("away", "uptime", "pages"), [(5, 9000, 1), (60, 20, 0), (600, 9000, 1)])
@virtual
async def test_after_an_orderly_stop_a_refused_port_is_death_unless_a_reboot_explains_it(
    tmp_path, monkeypatch, away, uptime, pages
):
    monkeypatch.setattr("vllm_watchdog.service.memory.time", SimpleNamespace(monotonic=lambda: uptime))
    async with Rig(state_dir=tmp_path) as rig:
        await rig.pass_(5)
        await rig.stop()
        rig.sim.kill()
        await asyncio.sleep(away)
        await rig.start()
        await rig.pass_(20)
        assert (rig.verdict, len(rig.pager.alerts())) == ("dead/unreachable" if pages else "starting/loading", pages)


@virtual
async def test_an_incident_of_a_target_removed_while_we_were_down_resolves(tmp_path):
    async with Rig(state_dir=tmp_path) as rig:
        await outage(rig)
        await rig.stop()
        rig.settings["targets"] = []
        await rig.start()
        await rig.pass_(5)
        assert len(rig.pager.alerts("resolved")) == 1


@virtual
async def test_a_refused_page_is_sent_after_a_restart_and_only_then(tmp_path):
    async def wrong_key(post):
        return httpx.Response(400)

    async with Rig(state_dir=tmp_path) as rig:
        rig.pager.reply = wrong_key
        await outage(rig)
        rig.pager.reply = None
        for _ in range(2):
            await rig.stop()
            await rig.start()
            await rig.pass_(10)
            assert len(rig.pager.alerts()) == 1


def test_a_field_of_a_later_release_is_kept():
    record = Incident("a", None, {}, "critical", 1, 1).to_record() | {"later": [1]}
    assert Incident.from_record(record).to_record() == record


@virtual
async def test_a_store_of_format_1_opens_whole(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "watchdog.db")) as db:
        db.executescript((Path(__file__).parents[1] / "data/store-1.sql").read_text())
    async with Rig(state_dir=tmp_path) as rig:
        rig.sim.kill()
        await rig.pass_(5)
        assert [incident.id for incident in rig.incidents] == ["0123456789ab"]
        assert [silence.comment for silence in rig.service.silences.active()] == ["new driver"]
        assert (rig.verdict, len(rig.pager.alerts())) == ("dead/unreachable", 1)


def corrupt(folder):
    (folder / "watchdog.db").write_bytes(b"not a database" * 500)
    return folder


def from_the_future(folder):
    Database(folder / "watchdog.db", [*MIGRATIONS, ["CREATE TABLE later (x)"]]).close()
    return folder


def unusable(folder):
    (folder / "file").touch()
    return folder / "file/state"


@pytest.mark.parametrize("spoil", [corrupt, from_the_future, unusable])
@virtual
async def test_a_bad_store_is_kept_and_reported_and_stops_no_page(tmp_path, spoil, caplog):
    state_dir = spoil(tmp_path)
    original = next(tmp_path.iterdir()).read_bytes()
    async with Rig(state_dir=state_dir) as rig:
        await outage(rig)
        assert len(rig.pager.alerts()) == 1
        assert "store" in rig.service.problems()[0]
    assert original in [path.read_bytes() for path in tmp_path.iterdir() if path.is_file()]
    assert any("store" in record.message for record in caplog.records if record.levelname == "ERROR")


@pytest.mark.parametrize(
    ("spoil", "mend"), [("query_only = 1", "query_only = 0"), ("max_page_count = 1", "max_page_count = 9999")]
)
@virtual
async def test_a_full_or_read_only_disk_stops_no_page_and_catches_up_later(tmp_path, spoil, mend):
    async with Rig(state_dir=tmp_path, target={"labels": {"large": "x" * 9000}}) as rig:
        connection = rig.service.store._db._db
        connection.execute(f"PRAGMA {spoil}")
        await outage(rig)
        assert len(rig.pager.alerts()) == 1
        assert "vllm_watchdog_store_ok 0" in (await rig.web.get("/metrics")).text
        connection.execute(f"PRAGMA {mend}")
        await rig.pass_(15)
        assert connection.execute("SELECT count(*) FROM records WHERE kind = 'incident'").fetchone() == (1,)


def test_a_second_process_is_refused(tmp_path):
    with contextlib.closing(Store(tmp_path)), pytest.raises(StateDirInUse, match="its own --state-dir"):
        Store(tmp_path)


def test_a_migration_keeps_the_records_and_a_failed_one_changes_nothing(tmp_path):
    with contextlib.closing(Database(tmp_path / "db")) as first:
        first.commit({("served", "a"): "true"})
    with pytest.raises(sqlite3.Error):
        Database(tmp_path / "db", [*MIGRATIONS, ["DELETE FROM records", "nonsense"]])
    with contextlib.closing(Database(tmp_path / "db", [*MIGRATIONS, ["UPDATE records SET key = 'b'"]])) as second:
        assert second.working_records() == [("served", "b", "true")]


@virtual
async def test_retention_drops_old_and_surplus_incidents_but_no_open_one():
    ledger = Ledger(store := Store(None))
    writing = asyncio.create_task(store.run())
    for number in range(2100):
        ledger.book.put(Incident(f"t{number}", None, {}, "critical", number, number, closed_at=number or None))
    for _, incident in ledger.book.take_revised():
        ledger.save(incident)
    ledger.release([])
    assert len(await ledger.prune(closed_before=0)) == 2001
    await ledger.prune(closed_before=2098)
    assert [incident.target for incident in (await ledger.find(Filter(), 9))[0]] == ["t2099", "t2098", "t0"]
    writing.cancel()


def bad_byte(path):
    path.write_bytes(path.read_bytes().replace(b"connection refused", b"connection \xffefused"))


def null_time(path):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE records SET body = json_set(body, '$.opened_at', NULL) WHERE kind = 'incident'")


def no_header(path):
    path.write_bytes(bytes(100) + path.read_bytes()[100:])


@virtual
async def test_a_store_that_sqlite_cannot_read_is_kept_whole_and_paging_goes_on(tmp_path):
    async with Rig(state_dir=tmp_path) as rig:
        await outage(rig)
        await rig.stop()
        no_header(tmp_path / "watchdog.db")
        damaged = (tmp_path / "watchdog.db").read_bytes()
        await rig.start()
        await recovery(rig)
        await outage(rig)
        await recovery(rig)
        assert [post.body["status"] for post in rig.pager.got] == ["firing", "firing", "resolved"]
        assert len({post.body["groupKey"] for post in rig.pager.got}) == 1
        assert damaged in [path.read_bytes() for path in tmp_path.glob("watchdog.db.damaged-*")]


@pytest.mark.parametrize("spoil", [bad_byte, null_time])
@virtual
async def test_an_alert_resolves_though_its_record_was_damaged(tmp_path, spoil):
    async with Rig(state_dir=tmp_path) as rig:
        await outage(rig)
        await rig.stop()
        spoil(tmp_path / "watchdog.db")
        await rig.start()
        await recovery(rig)
        assert [post.body["status"] for post in rig.pager.got] == ["firing", "resolved"]
        assert (await rig.web.get("/api/v1/incidents")).json()["total"] == 1 and not rig.service.store.problem


@virtual
async def test_closed_incidents_of_format_1_are_listed_whole_and_reported(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "watchdog.db")) as db:
        db.executescript((Path(__file__).parents[1] / "data/store-1-closed.sql").read_text())
        stored = [json.loads(body) for (body,) in db.execute("SELECT body FROM records WHERE kind = 'incident'")]
    await asyncio.sleep(3600)
    async with Rig(state_dir=tmp_path) as rig:
        found, _ = await rig.service.ledger.find(Filter(kinds=frozenset({"closed"}), labels="team=search"), 9)
        assert len(found) == len(stored) == 2
        for record in stored:
            assert any(incident.to_record().items() >= record.items() for incident in found)
        total = (await rig.web.get("/api/v1/report")).json()["total"]
        assert (total["incidents"], total["up_seconds"]) == (2, 0) and total["down_seconds"] > 60
