"""What people and programs are shown of one target, beyond its snapshot. It is worked out only when somebody asks."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from ..config import Target
from ..detection import Assessment, Verdict
from ..probes import Testimony
from ..snapshot import TargetSnapshot
from ..text import rfc3339
from .records import model_name
from .source_set import SourceSet
from .sources.base import Status


class TargetDetails(NamedTuple):
    target: Target
    snapshot: TargetSnapshot
    since: float  # when the present state began, on the wall clock
    witnesses: list[str]
    warnings: list[str]
    hint: str  # how to gain the most useful witness that the target lacks
    said: dict[str, Testimony]  # what each probe last got
    log_problem: str
    last_log_line: str | None  # None without a log file

    @classmethod
    def of(cls, target: Target, snapshot: TargetSnapshot, since: float, sources: SourceSet) -> Self:
        latest = snapshot.assessment
        statuses = sources.statuses(latest)
        witnesses = list(dict.fromkeys([*latest.witnesses, *(name for each in statuses for name in each.witnesses)]))
        return cls(
            target,
            snapshot,
            since,
            witnesses,
            warnings_of(statuses),
            next((status.hint for status in statuses if status.hint), "") or _hint(target, latest, witnesses, sources),
            dict(sources.probes.prober.client.said) if sources.probes else {},
            sources.log.problem if sources.log else "",
            "".join(sources.log.tail[-1:]) if sources.log else None,
        )

    @property
    def assessment(self) -> Assessment:
        return self.snapshot.assessment

    @property
    def verdict(self) -> Verdict:
        return self.snapshot.verdict

    @property
    def server(self) -> str | None:
        """The kind of server, or None until it has answered."""
        return self.snapshot.record.kind or None

    @property
    def canaries_per_idle_day(self) -> int:
        """About how many completions the target gets in a day without users."""
        return round(86400 * self.assessment.plan.idle_rate)

    @property
    def learning(self) -> bool:
        """Whether a slowdown could not be seen at the present load."""
        return any(rank.speed and rank.slowdown is None for rank in self.assessment.ranks)

    def to_json(self) -> dict[str, Any]:
        def fields(verdict: Verdict) -> dict[str, Any]:
            return {"state": verdict.state.value, "reason": verdict.reason, "summary": verdict.summary}

        ranks = self.assessment.ranks
        asked = self.assessment.models.models if self.assessment.models else {}
        return {
            "name": self.target.name,
            "url": self.target.url,
            **fields(self.verdict),
            "since": rfc3339(self.since),
            "labels": self.target.labels,
            "found_labels": {k: v for k, v in self.snapshot.labels.items() if k not in self.target.labels},
            "server": self.server,
            "canaries_per_idle_day": self.canaries_per_idle_day,
            "version": self.assessment.version or None,
            "witnesses": self.witnesses,
            "hint": self.hint or None,
            "warnings": self.warnings,
            "models": [{"name": model_name(name), "state": model.state.value} for name, model in asked.items()],
            "engines": [{"engine": r.name, **fields(r.verdict), "numbers": dict(r.verdict.numbers)} for r in ranks],
        }


def warnings_of(statuses: Iterable[Status]) -> list[str]:
    return [text for status in statuses for text in status.warnings if text]


def _hint(target: Target, latest: Assessment, witnesses: list[str], sources: SourceSet) -> str:
    if latest.server.gateway or (latest.passive and "metrics" not in witnesses):
        return ""
    if target.process == "auto" and not (sources.probes and sources.probes.process):
        return "Run it beside the server to page sooner and name the stuck frame."
    if "log" not in witnesses and not sources.pod:
        return "Set log_file to get a crash's cause."
    return "" if target.gpu_metrics_url else "Set gpu_metrics_url to get a GPU's faults as causes."
