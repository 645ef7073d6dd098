"""When a group of targets pages."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from .values import Duration, Pairs, Section, as_list, is_label_name, parse_share


def _share_or_count(value: Any) -> str:
    text = str(value).strip()
    try:
        return str(int(text)) if text.isdigit() and int(text) else f"{parse_share(text) * 100:g}%"
    except ValueError:
        raise ValueError(f"{text!r} is neither a share nor a count; write it like 50% or 2") from None


class GroupRule(Section):
    by: Annotated[list[str], BeforeValidator(as_list)] = Field(
        min_length=1, max_length=10, description="Labels that make a group. `model` and `node` need no labelling."
    )
    page_when: Annotated[str, BeforeValidator(_share_or_count)] = Field(
        "50%", description="The group pages when this share of its replicas, or this number, is out."
    )
    min_replicas: int | None = Field(
        None, ge=0, description="The group pages when fewer serve. Default: 1, or 0 for a group by `node`."
    )
    missing_after: Duration = Field(
        60, description="How long healthy replicas may be missing while no replacement is coming."
    )
    pending_limit: Duration = Field(
        1800, description="Replaces `missing_after` while replacements wait to be scheduled."
    )
    resolve_after: Duration = Field(30, description="How long a recovery must last before the group's incident closes.")
    retired: list[Pairs] = Field([], description="Groups that are gone on purpose, such as `[model=llama-2]`.")

    @field_validator("by")
    @classmethod
    def _label_names(cls, names: list[str]) -> list[str]:
        for name in names:
            if not is_label_name(name):
                raise ValueError(f"{name!r} is not a target's label; write a pod label a.b/c as a_b_c")
        return list(dict.fromkeys(names))

    @property
    def least(self) -> int:
        return int("node" not in self.by) if self.min_replicas is None else self.min_replicas

    def too_many(self, out: int, members: int) -> bool:
        """A count above the group's size would never page, so all of them are always too many."""
        share = self.page_when.endswith("%")
        limit = math.ceil(float(self.page_when[:-1]) * members / 100 - 1e-9) if share else int(self.page_when)
        return out >= min(limit, members)

    def retires(self, key: Mapping[str, str]) -> bool:
        return any(labels.items() <= key.items() for labels in self.retired if labels)
