"""Rebuilds observations from a bundle of format 1, which holds rates for the charts and the last 30 other results."""

from datetime import datetime
from itertools import groupby
from typing import Any

from .. import observations as seen
from ..incidents import Subject
from .recorded import Recorded

NOTE = (
    "This bundle has format 1, which kept neither the settings, nor prompt tokens, nor when test requests were sent."
    " They are estimated, so times can be off by seconds, and only what led up to the page is known."
)


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def rebuild(incident: dict[str, Any], rows: list[dict[str, Any]]) -> Recorded:
    began, opened = _time(incident["began_at"]), _time(incident["opened_at"])
    scrapes = _scrapes([row for row in rows if row["kind"] == "Reading"])
    events = [event for row in rows for event in _events(row, _time(row["at"]), began)]
    if "test request is unanswered" in incident["summary"]:
        events += [seen.CanarySent(began, name, 4) for name in (scrapes[-1].engines if scrapes else ["0"])]
    if scrapes and not any(isinstance(event, seen.NoAnswer) and event.at > scrapes[-1].at for event in events):
        scrapes.append(seen.Scrape(opened + 0.01, opened + 0.01, scrapes[-1].engines))  # too recent for the charts
    observations = sorted([*scrapes, *events, seen.Tick(opened + 0.01)], key=lambda event: event.at)
    if incident["reason"] not in ("never_started", "startup_failed"):
        observations.insert(0, seen.Served(observations[0].at))
    else:
        observations.insert(0, seen.Tick(min(began, observations[0].at)))
    labels = {str(k): str(v) for k, v in incident["labels"].items() if k not in ("alertname", "target", "severity")}
    return Recorded(
        Subject(str(incident["target"]), incident["url"] and str(incident["url"]), labels), 0, observations, [NOTE]
    )


def _scrapes(rows: list[dict[str, Any]]) -> list[seen.Scrape]:
    scrapes: list[seen.Scrape] = []
    for text, group in groupby(rows, lambda row: row["at"]):
        at, last, engines = _time(text), scrapes[-1] if scrapes else None, {}
        for row in (row for row in group if "running" in row):
            old = last and last.engines.get(row["engine"])
            made = round(float(row["tokens_per_second"]) * (at - last.at)) if last else 0
            running, waiting, usage = (float(row[name]) for name in ("running", "waiting", "kv_cache_usage"))
            engines[str(row["engine"])] = seen.Reading(
                running, waiting, 1, (old.generation_tokens if old else 1) + made, usage
            )
        scrapes.append(seen.Scrape(at, at, engines))
    return scrapes


def _events(row: dict[str, Any], at: float, began: float) -> list[seen.Observation]:
    detail = str(row.get("detail", ""))
    match row["kind"]:
        case "CanaryEnded":
            engine, outcome, tokens = str(row["engine"]), seen.Outcome(row["outcome"]), int(row.get("tokens", 0))
            sent = seen.CanarySent(at - float(row.get("first_token_after", 0)), engine, max(4, tokens), tokens > 4)
            return [sent, seen.CanaryEnded(at, engine, outcome, detail, tokens)]
        case "NoAnswer":
            return [seen.NoAnswer(min(at, began), at, seen.Fault(row["fault"]), detail)]
        case "Health":
            return [seen.Health(at, bool(row["ok"]), detail)]
        case "Version":
            return [seen.Version(at, str(row["version"]))]
        case "Rest":
            return [seen.Rest(at, str(row.get("reason", "")))]
        case "LogFatal":
            return [seen.LogFatal(at, str(row.get("text", "")), bool(row.get("during_start")))]
        case "LogStart":
            return [seen.LogStart(at)]
    return []
