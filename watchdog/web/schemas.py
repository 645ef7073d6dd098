"""The bodies of the API's requests and replies, from which FastAPI makes /api/v1/openapi.json."""

from typing import Annotated

from pydantic import BaseModel, Field

from ..config.values import Pairs, Period
from ..detection import ModelState, Severity, State
from ..fleet import Standing

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Share = Annotated[float | None, Field(description="From 0 to 1, or null if no time was watched.")]
Labels = dict[str, str]
Numbers = dict[str, int | float]


class NewSilence(BaseModel, extra="forbid"):
    match: Pairs = Field(max_length=20, description="The labels to silence. `*` matches any text.")
    duration: Period = Field(description="Seconds, or a text such as `2h`.")
    comment: str = ""
    by: str = ""


class Note(BaseModel, extra="forbid"):
    note: str = ""
    by: str = ""


class PeriodQuery(BaseModel):
    since: str = Field("", description="A time such as `2026-03-01T08:00Z`, or so long ago, such as `24h`.")
    until: str = Field("", description="The same. The default is now.")


class IncidentQuery(PeriodQuery):
    label: list[str] = Field([], description="Terms such as `model=qwen`.")
    state: list[str] = Field([], description="`open`, `closed`, `critical`, `warning`, `outage`, `warned` or a state.")
    target: str = ""


class PagedIncidentQuery(IncidentQuery):
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0)


class ReportQuery(PeriodQuery):
    by: str = Field("", description="The labels to report by, such as `model,node`.")


class Refusal(BaseModel):
    detail: str


class Health(BaseModel):
    ok: bool


class ProbeAnswer(BaseModel):
    state: State
    reason: str


class Engine(ProbeAnswer):
    engine: str = Field(description="The data-parallel rank.")
    summary: str
    numbers: Numbers


class Model(BaseModel):
    name: str
    state: ModelState


class Target(ProbeAnswer):
    name: str
    url: str | None
    summary: str
    since: Time = Field(description="When the state began, which can be before the watchdog found it.")
    labels: Labels
    found_labels: Labels = Field(description="The model, the node and the role, as the watchdog found them.")
    server: str | None = Field(description="The kind of server, once the server has answered.")
    version: str | None
    canaries_per_idle_day: int
    witnesses: list[str]
    hint: str | None = Field(description="How to gain another witness.")
    warnings: list[str]
    models: list[Model]
    engines: list[Engine]


class Targets(BaseModel):
    targets: list[Target]


class Member(BaseModel):
    name: str
    standing: Standing


class Group(BaseModel):
    name: str
    labels: Labels
    members: list[Member]
    incident: str | None = Field(description="The id of the group's open incident.")


class Groups(BaseModel):
    groups: list[Group]


class Receiver(BaseModel):
    name: str
    type: str
    queued: int
    failing: bool
    last_error: str | None
    last_error_at: Time | None


class Status(BaseModel):
    problems: list[str] = Field(description="What is wrong with the watchdog itself.")
    receivers: list[Receiver]


class Event(BaseModel):
    at: Time
    kind: str
    text: str
    by: str | None


class Incident(BaseModel):
    id: str
    target: str = Field(description="The name of the target or of the group.")
    url: str | None
    labels: Labels
    members: list[str] = Field(description="For a group, the members that are out.")
    severity: Severity
    state: str
    worst_state: str
    reason: str
    summary: str
    numbers: Numbers
    cause: str
    remedy: str
    log_lines: list[str]
    has_evidence: bool
    began_at: Time
    opened_at: Time
    closed_at: Time | None
    outcome: str | None
    acknowledged_at: Time | None
    acknowledgement: str | None
    acknowledged_by: str | None
    timeline: list[Event]


class Incidents(BaseModel):
    incidents: list[Incident]
    total: int


class Silence(BaseModel):
    id: str
    match: Labels
    starts_at: Time
    ends_at: Time
    comment: str
    created_by: str | None


class Silences(BaseModel):
    silences: list[Silence]


class Day(BaseModel):
    date: str
    availability: Share
    down_seconds: int
    unwatched_seconds: int


class ServiceDay(Day):
    service_availability: Share
    service_down_seconds: int


class Figures(BaseModel):
    availability: Share
    up_seconds: int
    down_seconds: int
    resting_seconds: int
    unwatched_seconds: int
    incidents: int
    warnings: int
    mean_seconds_to_recover: int | None
    longest_seconds_to_recover: int | None


class TotalRow(Figures):
    targets: int
    days: list[Day]


class TargetRow(Figures):
    name: str
    labels: Labels
    days: list[Day]


class LabelRow(Figures):
    label: str
    value: str
    targets: int
    service_availability: Share
    days: list[ServiceDay]


class Report(BaseModel):
    since: Time
    until: Time
    total: TotalRow
    targets: list[TargetRow]
    labels: list[LabelRow]
