"""Extensions that add to what the agent learns from the user's words. All share the agent's one call of extraction."""

from ..extension import Extension


class LearnFacts(Extension):
    """After each turn, store the facts in the user's message, and in their replies to the agent's questions."""

    learns = "facts"


class LearnRelations(Extension):
    """After each turn, link the known entities that the user names."""

    learns = "links"
