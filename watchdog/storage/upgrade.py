"""Rewrites the records of formats 1 to 3 as format 4 has them.

Those formats kept on each incident whom it had paged, and a queue of unsent notices. Format 4 keeps one `alert` record
for each alert and receiver. A `target` record takes the place of `served` and of a target's `model`.
"""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..incidents import Incident, alert_key
from ..snapshot import TargetRecord

Json = Any
_FLAGS = ("paged", "refused_by", "notified_at", "grouped", "silenced", "serves_again", "owes_new_page")
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError)
_JUST_AFTER = 0.001


def read_incident(record: Json) -> Incident:
    """Read an incident of any format. Closed ones are not rewritten, since they may be 100,000."""
    if "paged_at" in record:
        return Incident.from_record(record)
    opened_at = record.get("opened_at") or record.get("began_at")
    paged_at = max(record.get("notified_at", 0), opened_at + _JUST_AFTER)
    new = {
        "paged_at": paged_at if record["severity"] == "critical" and not record.get("grouped") else None,
        "recovered": record.get("recovered", record.get("outcome", "").startswith("Recovered")),
    }
    if record.get("last_replica_lost") or record.get("owes_new_page"):
        new["last_replica_lost_at"] = (paged_at if record.get("owes_new_page") else opened_at) + _JUST_AFTER
    if record.get("serves_again") and record.get("closed_at") is None:
        new["recovered_at"] = record["timeline"][-1]["at"]
    return Incident.from_record(record | new)


def upgraded(rows: Iterable[tuple[str, str, str]]) -> dict[tuple[str, str], Json]:
    """Return the records to write, and None for each to delete. A damaged record is left as it is."""
    old: defaultdict[str, dict[str, Json]] = defaultdict(dict)
    for kind, key, body in rows:
        if kind in ("incident", "outbox", "account", "served", "model"):
            with contextlib.suppress(ValueError):
                old[kind][key] = json.loads(body)
    changes: dict[tuple[str, str], Json] = {}
    changes |= _targets(old["served"], old["model"])
    alerts: list[tuple[str, Json]] = []
    queued = [each for each in old["outbox"].values() if isinstance(each, dict)]
    for key, record in old["incident"].items():
        with contextlib.suppress(*_MALFORMED):
            if "paged_at" not in record and record.get("closed_at") is None:
                incident = read_incident(record)
                alerts += _open_alerts(incident, record, queued)
                changes["incident", key] = {k: v for k, v in incident.to_record().items() if k not in _FLAGS}
    for name, entry in [*_ended_alerts(queued), *alerts]:
        owner = {"id": name, "name": name, "address": old["account"].get(name, "")}
        changes["alert", f"{name} {alert_key(entry['alert']['labels'], entry['alert']['since'])}"] = entry | {
            "owner": owner
        }
    return changes | {(kind, key): None for kind in ("outbox", "account", "served") for key in old[kind]}


def _targets(served: dict[str, Json], models: dict[str, Json]) -> dict[tuple[str, str], Json]:
    """`served` held true, or the time of an orderly stop. The old `model` was by workload, or else by target."""
    changes: dict[tuple[str, str], Json] = {}
    for name, stopped_at in served.items():
        changes["target", name] = TargetRecord(name, model=models.get(name, ""), served=True).to_record()
        changes["model", name] = None
        if isinstance(stopped_at, float):
            changes["stopped", "at"] = stopped_at
    return changes


def _entry(incident: str, labels: Json, since: float, notified_at: float | None, farewell: list[Json]) -> Json:
    alert = {"incident": incident, "labels": labels, "since": since}
    return {"alert": alert, "notified_at": notified_at, "revision": 0, "acknowledgement": "", "farewell": farewell}


def _open_alerts(incident: Incident, record: Json, queued: list[Json]) -> Iterator[tuple[str, Json]]:
    since = max(record.get("notified_at", 0), incident.opened_at + _JUST_AFTER)
    for name, severity in record.get("paged", {}).items():
        labels = incident.labels(severity)
        if not record.get("last_replica_lost"):
            labels.pop("last_replica", None)
        own = (each["notice"] for each in queued if each["channel"] == name)
        unsent = {notice["kind"] for notice in own if notice["annotations"]["incident"] == incident.id}
        is_accepted = "firing" not in unsent and name not in record.get("refused_by", ())
        entry = _entry(incident.id, labels, since, since if is_accepted else None, [])
        if is_accepted and incident.acknowledged_at is not None and "acknowledged" not in unsent:
            entry["acknowledgement"] = incident.acknowledgement_mark
        yield name, entry


def _ended_alerts(queued: list[Json]) -> Iterator[tuple[str, Json]]:
    """Yield each end that was not sent yet, with the alert itself if that was not sent either."""
    unsent: dict[tuple[str, str], Json] = {}
    for each in queued:
        with contextlib.suppress(*_MALFORMED):
            notice = each["notice"]
            alert = each["channel"], json.dumps(notice["labels"], sort_keys=True)
            if notice["kind"] == "firing":
                unsent[alert] = notice
            elif notice["kind"] in ("resolved", "superseded") and not notice.get("repeated"):
                farewell = [*filter(None, [unsent.pop(alert, None)]), notice]
                incident = notice["annotations"]["incident"]
                yield each["channel"], _entry(incident, notice["labels"], notice["starts_at"], None, farewell)
