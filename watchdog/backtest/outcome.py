"""What on-call would have got: the engines' incidents, with groups, the cluster and maintenance windows applied."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ..config import Config
from ..config.groups import GroupRule
from ..incidents import Incident
from ..text import count, duration
from . import cluster_faults
from .cluster import Cluster
from .engines import Engine
from .rerun import Rerun
from .trial import Trial

WEEK = 7 * 86400
LIMITS = (
    "Without canaries it cannot see a hang that began while idle, bad output or wrong answers. A pause, a long compile,"
    " and stale gauges on vLLM 0.9.1 to 0.10.1 can look like a hang. Silences made by hand are not applied."
)


@dataclass
class Outcome:
    engines: int
    since: float
    until: float
    incidents: list[Incident]  # oldest first
    pages: int  # with the settings as they are
    pages_without_groups: int
    pages_with_groups: int  # by model, where the settings have none
    skipped: dict[str, str]  # each source, and why
    notes: list[str]

    def weekly(self, pages: int) -> float:
        return round(pages * WEEK / max(60, self.until - self.since), 1)


def sum_up(all_trials: Mapping[Engine, Trial], cluster: Cluster, config: Config) -> Outcome:
    trials = {engine: trial for engine, trial in all_trials.items() if trial.answered_at > 0}
    skipped = {engine.name: _why_skipped(engine) for engine in all_trials if engine not in trials}
    since = min((trial.first_at for trial in trials.values()), default=0)
    until = max((trial.last_at for trial in trials.values()), default=0)
    of_cluster = list(cluster_faults.lost_nodes(cluster, trials, until))
    of_cluster += cluster_faults.failed_rollouts(cluster, trials, config.defaults.startup_limit, until)
    ungrouped, grouped = (
        Rerun(rules, config.maintenance, trials, cluster, of_cluster).play(until)
        for rules in ([], config.groups or [GroupRule(by=["model"])])
    )
    chosen = grouped if config.groups else ungrouped
    of_groups = [each for each in chosen.of_groups if not any(_is_the_same(each, other) for other in of_cluster)]
    incidents = [chosen.marked(incident) for incident in [*_labelled(trials), *of_cluster, *of_groups]]
    return Outcome(
        engines=len(trials),
        since=since,
        until=until,
        incidents=sorted(incidents, key=lambda incident: incident.opened_at),
        pages=chosen.pages,
        pages_without_groups=ungrouped.pages,
        pages_with_groups=grouped.pages,
        skipped=skipped,
        notes=list(_notes(list(trials.values()), of_cluster)),
    )


def _why_skipped(engine: Engine) -> str:
    if engine.describes_others:
        return "it is no engine: its gauges describe other servers, as a router's do"
    counter = engine.profile.series["generation_tokens"][0].partition(" ")[0]
    return f"it has too few series to judge, since {engine.prefix}{counter} is not kept"


def _labelled(trials: Mapping[Engine, Trial]) -> Iterator[Incident]:
    for engine, trial in trials.items():
        for incident in trial.incidents:
            model = engine.model_at(incident.began_at - trial.gap)
            yield replace(incident, target_labels=({"model": model} if model else {}) | engine.labels)


def _is_the_same(one: Incident, other: Incident) -> bool:
    """A lost node is found by its group too, if there is a group by node."""
    ends = (each.closed_at or float("inf") for each in (one, other))
    return one.target == other.target and max(one.began_at, other.began_at) <= min(ends) + cluster_faults.NOTICED_WITHIN


def _notes(trials: list[Trial], of_cluster: list[Incident]) -> Iterator[str]:
    if not trials:
        return
    rarest = max((trial.limits for trial in trials), key=lambda limits: limits.interval)
    also = ", as are slowness and errors" if rarest.interval > 90 else ""
    yield (
        f"Scrapes are up to {duration(rarest.interval)} apart, so a hang counts from {duration(rarest.hung_after)}, and"
        f" shorter trouble is missed{also}."
    )
    if unseen := sum(trial.unseen for trial in trials):
        yield f"Gaps in the data add up to {duration(unseen)} over all engines. They count as neither up nor down."
    if removed := sum(bool(trial.removals) for trial in trials):
        yield f"Not counted: {count(removed, 'engine')} that went down within 5 min of being removed from Prometheus."
    if of_cluster:
        yield "A lost node or a failed rollout counts as one page. Without groups, `run` pages for each of its pods."
    yield LIMITS
