"""What the stages ask of a runner."""

from typing import Protocol

from crawler.core.states import Stage


class Wakeup(Protocol):
    """Can be read when someone has rung since it was last cleared."""

    def fileno(self) -> int: ...
    def clear(self) -> None: ...


class Bus(Protocol):
    def notify(self, stage: Stage, *, recruit: bool = True) -> None:
        """Tell the stage's running loops that there is work, and with `recruit` an idle worker too. Never fails."""

    def listen(self, stage: Stage) -> Wakeup: ...


class SeenFilter(Protocol):
    """The URLs that any worker has put in the table."""

    def seen(self, name: str, tokens: list[bytes], *, bloom: bool) -> list[bool]:
        """Saying no is always safe."""

    def witnesses(self, name: str) -> list[bytes]:
        """One URL from each of the last transactions that it has heard of. Without any, its yes is not believed."""

    def mark_seen(self, name: str, tokens: list[bytes], witness: bytes | None, *, bloom: bool) -> None: ...
