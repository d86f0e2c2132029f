"""Expected values for a decision, which any answer within a limit passes. The report shows the student's own figure."""

from dataclasses import dataclass
from numbers import Real


@dataclass(frozen=True, repr=False)
class AtLeast:
    """Equal to any number that is not below the limit, as in `Case("recall", expect=AtLeast(0.9))`."""

    limit: float

    def __eq__(self, actual: object) -> bool:
        return isinstance(actual, Real) and float(actual) >= self.limit

    def __hash__(self) -> int:
        return hash(self.limit)

    def __repr__(self) -> str:
        return f"at least {self.limit:,}"


@dataclass(frozen=True, repr=False)
class AtMost:
    """Equal to any number that is not above the limit."""

    limit: float

    def __eq__(self, actual: object) -> bool:
        return isinstance(actual, Real) and float(actual) <= self.limit

    def __hash__(self) -> int:
        return hash(self.limit)

    def __repr__(self) -> str:
        return f"at most {self.limit:,}"
