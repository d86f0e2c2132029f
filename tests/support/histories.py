"""Histories as an application passes them to `memory.add`."""


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def talk(exchanges, first=0):
    numbers = range(first, first + exchanges)
    return [each for n in numbers for each in (user(f"Question {n}?"), assistant(f"Answer number {n} is long."))]


def said(memory):
    return [message.content for message in memory.conversation.all("t")]
