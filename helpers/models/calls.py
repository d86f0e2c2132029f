"""Reading the arguments of a tool call, and writing a call for people."""

import json
from collections.abc import Mapping
from typing import Any


def parse_arguments(arguments: Mapping[str, Any] | str | None) -> dict[str, Any] | None:
    """Return the arguments as a dict, or None if they are not one."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
    if arguments is None:
        return {}
    return dict(arguments) if isinstance(arguments, Mapping) else None


def describe_call(name: str, arguments: dict[str, Any]) -> str:
    """Write a call as Python would: `get_weather(city="Oslo")`."""
    return f"{name}({', '.join(f'{key}={json.dumps(value, ensure_ascii=False)}' for key, value in arguments.items())})"
