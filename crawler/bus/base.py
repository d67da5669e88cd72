"""What the stages ask of a runner."""

from typing import Protocol

from crawler.core.states import Stage


class Wakeup(Protocol):
    """Something for `select` to wait on. It is readable from a notification until it is cleared."""

    def fileno(self) -> int: ...

    def clear(self) -> None: ...


class Bus(Protocol):
    """Carries wake-ups between workers. A lost one only delays the work, which is in the database."""

    def notify(self, stage: Stage, *, recruit: bool = True) -> None:
        """Tell the stage's running loops that there is work, and with `recruit` an idle worker too. Never fails."""

    def listen(self, stage: Stage) -> Wakeup:
        """This process's wake-up for a stage."""


class SeenFilter(Protocol):
    """A cache of the URLs that any worker has put in the table, each as a token. `name` picks one run's filter."""

    def seen(self, name: str, tokens: list[bytes], *, bloom: bool) -> list[bool]:
        """Whether each token has been marked. Saying no is always safe."""

    def witnesses(self, name: str) -> list[bytes]:
        """One URL from each of the last transactions that it has heard of. Without any, its yes is not believed."""

    def mark_seen(self, name: str, tokens: list[bytes], witness: bytes | None, *, bloom: bool) -> None:
        """Add tokens whose URLs have been committed. `witness` is one URL that the transaction added."""
