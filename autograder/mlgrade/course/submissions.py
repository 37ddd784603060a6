"""The table `[submissions]` of assignment.toml: how often a student may hand in on Gradescope."""

from typing import Annotated

from msgspec import Meta, Struct


class Submissions(Struct, forbid_unknown_fields=True, frozen=True):
    total: Annotated[int, Meta(ge=1)] | None = None
    per_day: Annotated[int, Meta(ge=1)] | None = None
    cooldown_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 0
