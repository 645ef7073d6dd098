"""Writes the report on a replayed log."""

import re
from dataclasses import replace

from ..config import Thresholds
from ..detection import State, reasons
from ..logs.advice import case_of, cause_of
from ..logs.catalogue import RESTART
from ..logs.records import Record
from ..text import count, duration
from .episodes import Episode
from .recurrence import Run
from .replay import Replay
from .report import Evidence, Moment, Report, Unknown

TIMELINE = 14
OTHER_EPISODES = 5
_ELAPSED = re.compile(r"\d \[(?:(\d{1,4}):)?(\d\d):\d\d<")
_STACKS = "Before you restart, run py-spy dump --pid on the engine and on each worker, to see where they are stuck."
_REMEDIES = {
    "no_progress": (
        "Send a short completion, or run vllm-watchdog check URL, to learn whether the engine still works.",
        _STACKS,
        "If no token comes, restart the server.",
    ),
    "crawling": (
        "Start on one card with --tensor-parallel-size 1; if that is fast, the link between the cards is at fault.",
        "If the link is at fault, try --disable-custom-all-reduce, then NCCL_P2P_DISABLE=1.",
        "Check with nvidia-smi, rocm-smi, hy-smi or npu-smi info that the cards are neither shared nor throttled.",
        _STACKS,
    ),
    "queue_long": (
        "Add replicas, or limit the requests that clients send at once.",
        "If the KV cache is nearly full, raise --gpu-memory-utilization; otherwise raise --max-num-seqs.",
    ),
    "queue_full": ("Do not restart the server. Add replicas, send fewer requests, or raise the queue's limit.",),
    "never_started": ("Check whether the server is still downloading or compiling.", _STACKS),
    "unauthorized": ("Send the key given to --api-key or VLLM_API_KEY as a bearer token.",),
    "unknown_model": ("Ask for a name that /v1/models lists, exactly, or add the name to --served-model-name.",),
    "erroring": ("Find the first of these errors in a longer log; the lines before it say why.",),
    "no_evidence": ("Give more of the log, or run vllm-watchdog check URL to ask the server itself.",),
    "unrecognised": ("Give what the server printed, both standard output and standard error.",),
}


def conclude(replay: Replay, age: float | None = None) -> Report:
    """`age` is the seconds since the log was last written to, if that is known."""
    if not replay.recognised:
        summary = "Nothing in this input is recognisable as the log of vLLM, SGLang, llama.cpp or Ollama."
        return Report(State.MISCONFIGURED, "unrecognised", summary, remedies=_REMEDIES["unrecognised"])
    episodes = replay.episodes.past
    worst = max(episodes, key=lambda episode: episode.weight, default=None)
    failing = replay.answers.failing(replay.served)
    if not (failing or worst or replay.served or replay.flowed) and (failed := replay.answers.tracebacks):
        failing = failed, failed
    is_down = worst and worst.verdict.state.failing and not worst.inferred and worst.recovery is None
    if not is_down and (run := replay.recurrence.lasting(replay.now)):
        report, shown = _on_recurring_error(replay, run)
    elif failing and not is_down:
        report, shown = _on_errors(replay, *failing)
    elif worst and not (worst.inferred and replay.answers.refusals and not worst.verdict.state.failing):
        report, shown = _on_episode(worst, replay)
    elif refusal := replay.answers.first_refusal:
        summary = f"The server refused {count(replay.answers.refusals, 'request')} because its queue was full."
        report, shown = Report(State.SATURATED, reasons.QUEUE_FULL.name, summary), [refusal]
    else:
        report, shown = _on_calm(replay, age)
    is_explained = report.cause and (report.cause.remedies or report.state.value != State.STALLED)
    report.remedies = report.cause.remedies if report.cause and is_explained else _REMEDIES.get(report.reason, ())
    report.evidence = _evidence(shown)
    others = sorted((episode for episode in episodes if episode is not worst), key=lambda e: e.weight, reverse=True)
    report.findings = list(dict.fromkeys(map(_mention, others[:OTHER_EPISODES])))
    blamed = [clue.record for episode in others if (clue := episode.blame.best())]
    report.findings += replay.findings.sentences([*shown, *blamed])
    if replay.starts > 1:
        report.findings.append(f"The log holds {count(replay.starts, 'start')} of the server.")
    report.timeline = _timeline(replay, [worst, *others[:2]] if worst else [])
    return report


def _on_errors(replay: Replay, errors: int, answers: int) -> tuple[Report, list[Record]]:
    clue = replay.answers.commonest
    cause = cause_of(clue, replay.blame.setting, during_start=False) if clue else None
    if cause:  # the process lives, so there is nothing to bring back
        cause = replace(cause, remedies=tuple(each for each in cause.remedies if each != RESTART["helps"]))
    summary = f"Of its last {count(answers, 'answer')}, {errors:,} ended in a server error."
    shown = [record for record in (replay.answers.first, clue and clue.record) if record]
    return Report(State.DEGRADED, reasons.ERRORING.name, summary, cause=cause), shown


def _on_recurring_error(replay: Replay, run: Run) -> tuple[Report, list[Record]]:
    assert run.first.entry and run.first.entry.lasting
    cause = cause_of(run.first, replay.blame.setting, during_start=False)
    summary = f"{cause.title}, {count(run.times, 'time')} in {duration(run.seconds)}, until the log ends."
    return Report(State.DEGRADED, run.first.entry.lasting, summary, cause=cause), [run.first.record, run.last.record]


def _on_calm(replay: Replay, age: float | None) -> tuple[Report, list[Record]]:
    verdict = replay.verdict
    shown = [replay.witness] if replay.witness else []
    if verdict and verdict.state is State.STARTING:
        step = replay.interpreter.last_step
        summary = "The log ends while the server is still loading."
        if step:
            summary += f" The last step was {_when(step)}."
        if age is not None:
            summary += f" The file was last written to {duration(age)} ago."
        clue = replay.blame.known
        shown += [record for record in (step, clue and clue.record) if record]
        if step and (elapsed := _elapsed(step)) >= Thresholds().startup_limit:
            summary = f"The start is stuck: by its progress bar, one step has taken {duration(elapsed)} so far."
            return Report(State.DEAD, reasons.NEVER_STARTED.name, summary, cause=replay.interpreter.cause()), shown
        return Report(verdict.state, verdict.reason, summary, cause=replay.interpreter.cause()), shown
    if verdict and verdict.state in (State.SLEEPING, State.MISCONFIGURED):
        return Report(verdict.state, verdict.reason, verdict.summary), shown
    if not (replay.flowed or replay.findings.accepted):
        started = " The server started, but the log shows no request served." if replay.milestones else ""
        return Report(Unknown.UNKNOWN, "no_evidence", f"The log shows neither work nor a fault.{started}"), shown
    summary = "The server served requests, and nothing in the log shows a fault."
    if not replay.has_stats:
        summary += " The log has no stats lines, so a hang would not show."
    elif verdict and verdict.meaning is not reasons.IDLE:
        summary += f" At its end: {verdict.summary}"
    return Report(State.HEALTHY, (verdict.meaning if verdict else reasons.IDLE).name, summary), shown


def _elapsed(step: Record) -> float:
    """The seconds that a progress bar has run, or 0 for any other line."""
    bars = _ELAPSED.findall(step.message)
    return int(bars[-1][0] or 0) * 3600 + int(bars[-1][1]) * 60 if bars else 0


def _on_episode(episode: Episode, replay: Replay) -> tuple[Report, list[Record]]:
    verdict, blame = episode.verdict, episode.blame
    relapsed = any(other.recovery is None and other.verdict.state.failing for other in replay.episodes.past)
    recovered = episode.recovery is not None and not relapsed
    summary = _describe(episode)
    if (times := replay.episodes.counts[verdict.state]) > 1:
        summary += f" The log has {times:,} such episodes."
    if episode.recovery:
        summary += f" The server recovered {_when(episode.recovery)}{'' if recovered else ', but failed again later'}."
    elif verdict.state is State.STALLED and not (episode.inferred and not blame.known):
        summary += " That is no proof of a hang: a long prompt or a stale gauge can look the same in a log."
    clue = blame.best() or (blame.error if episode.inferred else None)
    if clue is None and verdict.state is State.STALLED:  # it proves little, so another stall's cause may be its own
        clue = next(filter(None, (other.blame.best() for other in replay.episodes.past)), None)
    clues = [one.record for one in (clue, blame.death) if one]
    if clue and blame.error and blame.error.in_engine and blame.death:
        clues.append(blame.error.record)
    if clue and clue.top_frame:
        clues.append(clue.top_frame)
    if clue and blame.during_start and blame.setting.meeting and case_of(clue, blame.setting):
        clues.append(blame.setting.meeting)
    shown = [episode.first, *episode.proofs, episode.last, *clues, *filter(None, [episode.recovery])]
    cause = cause_of(clue, blame.setting, during_start=blame.during_start) if clue else None
    if verdict.meaning is reasons.NEVER_STARTED and episode is replay.episodes.past[-1]:
        cause = replay.interpreter.cause() or cause
    reason = reasons.STARTUP_FAILED.name if blame.death and blame.during_start else verdict.reason
    report = Report(verdict.state, reason, summary, recovered, cause)
    return report, shown


def _describe(episode: Episode) -> str:
    verdict, clue = episode.verdict, episode.blame.best()
    if verdict.state is State.DEAD and episode.blame.death and clue:
        title = cause_of(clue, episode.blame.setting, during_start=episode.blame.during_start).title
        what = "The server failed to start" if episode.blame.during_start else "The engine crashed"
        return f"{what} {_when(episode.blame.death.record)}. {title}."
    if verdict.meaning is reasons.CRAWLING:
        step = duration(verdict.numbers["step_seconds"])
        return (
            f"Crawling for {duration(episode.seconds)}, first seen {_when(episode.first)}: one decode step about every"
            f" {step}. Tokens still came, so it was neither idle nor deadlocked."
        )
    if verdict.state in (State.STALLED, State.HUNG) and episode.resumed:
        return f"No progress for up to {duration(episode.seconds)}, first seen {_when(episode.first)}."
    return verdict.summary if verdict.summary.endswith(".") else f"{verdict.summary}."


def _mention(episode: Episode) -> str:
    clue = episode.blame.best() if episode.verdict.state is State.DEAD and not episode.inferred else None
    quote = f" {clue.quote}" if clue else ""
    return f"Also {episode.verdict.state} (line {episode.first.line}): {_describe(episode)}{quote}"


def _when(record: Record) -> str:
    if record.own_stamp:
        return f"at {record.stamp}"
    return f"on line {record.line}" + (f" (the last time given is {record.stamp})" if record.stamp else "")


def _evidence(records: list[Record]) -> list[Evidence]:
    ordered = sorted(records, key=lambda record: record.order)
    return list(dict.fromkeys(Evidence(record.line, record.text()) for record in ordered))


def _timeline(replay: Replay, episodes: list[Episode]) -> list[Moment]:
    moments: dict[int, tuple[Record, str, str]] = {}
    for episode in episodes:
        state = episode.verdict.state
        first = episode.blame.death.record if state is State.DEAD and episode.blame.death else episode.first
        if first is not episode.first and episode.proofs:
            moments[episode.first.order] = (episode.first, State.STALLED, "Tokens stop or slow down")
        moments[first.order] = (first, state, episode.verdict.reason.replace("_", " ").capitalize())
        if episode.recovery:
            moments[episode.recovery.order] = (episode.recovery, State.HEALTHY, "Recovered")
    for record, verdict in reversed(replay.milestones):
        if len(moments) < TIMELINE:
            text = "Asked to shut down" if verdict.meaning is reasons.DRAINING else verdict.reason.capitalize()
            working = verdict.state not in (State.STARTING, State.SLEEPING)
            moments.setdefault(
                record.order, (record, State.HEALTHY, "Up") if working else (record, verdict.state, text)
            )
    return [Moment(record.line, record.stamp, str(state), text) for _, (record, state, text) in sorted(moments.items())]
