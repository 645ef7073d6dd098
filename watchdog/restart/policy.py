"""When killing the server would help. `/live` and the restart command both go by this."""

from ..config.target import Restart
from ..detection import Assessment, Kill, State, Verdict

SOON = 8  # time for a second reply or a canary to disprove the first


def killable(latest: Assessment, settings: Restart, now: float) -> bool:
    if latest.refused_settings:  # they may have asked for more patience
        return False
    return latest.connects and any(_killable(rank.verdict, settings, now) for rank in latest.ranks)


def _killable(verdict: Verdict, settings: Restart, now: float) -> bool:
    kill, lasted = verdict.meaning.kill, 0 if verdict.onset is None else now - verdict.onset
    if verdict.remembered or kill is Kill.NEVER or (kill is Kill.ON_BAD_OUTPUT and not settings.on_bad_output):
        return False
    if verdict.state is State.HUNG and verdict.witnesses == ("canary",) and not settings.without_metrics:
        return False  # it may be only a long queue
    return lasted >= (SOON if kill is Kill.SOON else settings.after)
