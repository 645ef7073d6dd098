"""An incident as Markdown, for a post-mortem."""

import re

from ..incidents import Incident
from ..text import duration, one_line, utc


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", one_line(text, 2000)).replace("@", "@\u200b")


def markdown(incident: Incident, base_url: str, now: float) -> str:
    ended = incident.closed_at and (incident.recovered_at or incident.closed_at)
    labels = incident.whereabouts | incident.target_labels
    facts = {
        "Severity": incident.alert_severity,
        "Began": utc(incident.began_at),
        "Detected": f"{utc(incident.opened_at)}, after {duration(incident.opened_at - incident.began_at)}",
        "Acknowledged": incident.acknowledged_at and f"{utc(incident.acknowledged_at)} {incident.last('acknowledged')}",
        "Ended": f"{utc(ended)}. {incident.outcome}" if ended else f"Open for {duration(now - incident.began_at)}",
        "Where": ", ".join(filter(None, [incident.url, *(f"{name}={value}" for name, value in labels.items())])),
        "Members out": ", ".join(incident.members),
        "Proof": incident.summary,
        "Likely cause": incident.cause,
        "Remedy": incident.remedy,
    }
    lines = [f"# {_plain(incident.target)}: {incident.state} ({_plain(incident.reason)})", ""]
    lines += [f"- **{name}:** {_plain(str(text))}" for name, text in facts.items() if text]
    lines += [f"- **Charts and evidence:** <{base_url}/incidents/{incident.id}>", "", "## Timeline", ""]
    lines += ["| Time | Event | What |", "| --- | --- | --- |"]
    lines += [f"| {utc(event.at)} | {event.kind} | {_plain(event.signed)} |" for event in incident.timeline]
    if incident.log_lines:
        lines += ["", "## Last log lines", "", *(f"    {one_line(line, 2000)}" for line in incident.log_lines)]
    return "\n".join(lines) + "\n"
