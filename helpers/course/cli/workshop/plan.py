"""A workshop's plan: which sections of which lessons, for how long, and where the breaks are."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, PositiveInt, ValidationError

from ....errors import InvalidInputError


class Part(BaseModel, extra="forbid"):
    """Some sections of one lesson. With no lesson, it is a break."""

    minutes: PositiveInt
    lesson: str | None = None
    opening: str = ""  # stands in for the lesson's own, which assumes every lesson before it
    sections: list[str] = []  # headings of the second level, without their numbers
    without: list[str] = []  # headings of the third level, inside those sections
    write: list[str] = []  # the pieces that students write. The others are given.


class Plan(BaseModel, extra="forbid"):
    """A whole workshop."""

    title: str
    opening: str
    parts: list[Part]
    closing: str


def read_plan(path: Path) -> Plan:
    """Read a plan, or say what is wrong with it."""
    try:
        plan = Plan.model_validate(tomllib.loads(path.read_text(encoding="utf-8")))
    except OSError as error:
        raise InvalidInputError(f"Cannot read the plan {path}: {error.strerror}. Check its path.") from error
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise InvalidInputError(f"{path} is not a plan ({faults}). Compare it with lessons/workshop.toml.") from error
    except ValueError as error:
        raise InvalidInputError(f"{path} is not TOML ({error}). Compare it with lessons/workshop.toml.") from error
    for number, part in enumerate(plan.parts, start=1):
        if bool(part.lesson) != bool(part.sections):
            raise InvalidInputError(f"Part {number} of {path} needs both a lesson and sections. A break has neither.")
    return plan
