"""A Slack export: users.json, and a folder for each channel with a file for each day."""

import html
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from ..checks import check_text
from ..text import one_line
from . import limits
from .content import Chat, Content
from .limits import UnreadableError, check_limit

DAY_FILE = re.compile(r".+/\d{4}-\d\d-\d\d\.json")
EXPORT_FILE = re.compile(rf"{DAY_FILE.pattern}|(.*/)?users\.json")
_MARKUP = re.compile(r"<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>")  # a mention or a link, perhaps with a label


def as_one_file(files: Mapping[str, bytes]) -> bytes:
    """Return the files of an export's zip as one JSON object, which `find_slack_chats` knows."""
    users = []
    channels: dict[str, list[Any]] = {}
    check_limit(sum(data.count(b",") for data in files.values()), limits.MAX_CELLS, "values")
    for name, data in sorted(files.items()):
        if DAY_FILE.fullmatch(name):
            channels.setdefault(PurePosixPath(name).parent.name, []).extend(json.loads(data))
        else:
            users += json.loads(data)
    return json.dumps({"slack_users": users, "slack_channels": channels}).encode()


def find_slack_chats(value: Any, content: Content) -> list[Chat]:
    """Return a chat for each channel of an export, or for one day's file. Other JSON gives none."""
    channels: dict[str, Any]
    match value:
        case {"slack_users": [*users], "slack_channels": dict() as channels}:
            pass
        case [{"type": "message", "ts": str()}, *_] if content.path:
            users = _users_beside(content.path)
            channels = {content.path.parent.name: value}
        case _:
            return []
    try:
        check_limit(sum(map(len, channels.values())), limits.MAX_PASSAGES, "messages")
        names = _names(users, [item for items in channels.values() for item in items])
        chats = [_chat(channel, items, names) for channel, items in channels.items()]
        unnamed = {item["user"] for items in channels.values() for item in items if item.get("user")} - names.keys()
    except UnreadableError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, OSError) as error:
        raise UnreadableError(f"It is not laid out as in a Slack export ({error!r}). Export it again.") from error
    if unnamed:
        content.warnings.append(
            f"These speakers have only an id: {one_line(', '.join(sorted(unnamed)))}. "
            "To get their names, ingest the whole export, which has users.json."
        )
    return chats


def _users_beside(day_file: Path) -> list[Any]:
    """Return the users of the unpacked export that a day's file is in. If they cannot be read, speakers keep ids."""
    path = day_file.parent.parent / "users.json"
    if path.is_symlink() or not path.is_file() or path.stat().st_size > limits.MAX_FILE_BYTES:
        return []
    try:
        return list(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError, RecursionError):
        return []


def _names(users: list[Any], items: list[Any]) -> dict[str, str]:
    """Return each user's name by id. A message may carry its writer's profile too."""
    profiles = [(item.get("user"), item.get("user_profile") or {}) for item in items]
    profiles += [(user.get("id"), {**user, **(user.get("profile") or {})}) for user in users]
    named = ((id, one.get("real_name") or one.get("display_name") or one.get("name")) for id, one in profiles)
    return {id: name for id, name in named if name}


def _chat(channel: str, items: list[Any], names: dict[str, str]) -> Chat:
    messages = []
    for item in sorted(items, key=lambda item: float(item["ts"])):
        lines = [item.get("text")]
        lines += [extra.get("text") or extra.get("fallback") for extra in item.get("attachments") or []]
        lines += [f"[file {file.get('name') or file.get('id')}]" for file in item.get("files") or []]
        text = _plain("\n".join(filter(None, lines)), names)
        speaker = names.get(item.get("user")) or item.get("username") or item.get("user") or item.get("bot_id")
        if text.strip():
            message = {
                "role": "user",
                "name": check_text(one_line(speaker), "A name") if speaker else None,
                "content": check_text(text, "A message"),
                "timestamp": datetime.fromtimestamp(float(item["ts"]), UTC),
            }
            messages.append(message)
    return Chat(messages, id=channel or None, title=channel or None, is_log=True)


def _plain(text: str, names: dict[str, str]) -> str:
    """Return a message as Slack shows it, with names in place of ids."""

    def shown(markup: re.Match[str]) -> str:
        sign, target, label = markup.groups()
        if sign:
            return sign.replace("!", "@") + (names.get(target) or label or target).removeprefix("@")
        return f"{label} ({target})" if label and label not in target else target

    return html.unescape(_MARKUP.sub(shown, text))
