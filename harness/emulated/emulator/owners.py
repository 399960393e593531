"""What the harness has set, and what the emulator has fallen short in, for each cluster and top-level stack."""

import fnmatch
import traceback
from collections import defaultdict
from dataclasses import dataclass, field

# The harness tells by these words that a fault is not the product's.
LACKS = "the emulated target lacks"
FAILED = "the emulator failed"


class LackingError(Exception):
    """Something that AWS has and the emulator has not."""

    def __str__(self) -> str:
        return f"{LACKS} {self.args[0]}"


@dataclass
class Owner:
    placeholders: list[str] = field(default_factory=list)
    no_capacity: set[str] = field(default_factory=set)
    boot_delay: float = 0
    incidents: list[str] = field(default_factory=list)

    def accepts(self, absent: str) -> bool:
        return any(fnmatch.fnmatchcase(absent, pattern) for pattern in self.placeholders)

    def go_without(self, absent: str) -> None:
        if not self.accepts(absent):
            self.note(LackingError(f"{absent}: to go on without, list it under the stack's `placeholders`"))

    def note(self, error: Exception) -> str:
        """Gives the words for an exception that is the emulator's own."""
        if isinstance(error, NotImplementedError):
            error = LackingError(f"a call: {error}")
        if not isinstance(error, LackingError):
            traceback.print_exception(error)
        words = str(error) if isinstance(error, LackingError) else f"{FAILED}: {type(error).__name__}: {error}"
        if words not in self.incidents:
            self.incidents.append(words)
        return words


OWNERS: defaultdict[str, Owner] = defaultdict(Owner)
