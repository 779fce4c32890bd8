"""How a job tells its caller what is going on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    fetched: int
    queued: int
    listed: int
    failed: int
    remaining: int  # the queue, or what --max-pages leaves of it
    slowdown: str | None  # the back-off or delay in force


class Observer:
    """Hears nothing by default. Every call comes from the thread that started the job."""

    def note(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    def upgrading(self, done: int, total: int) -> None:
        """The state file is being brought to the present format. The counts are of URLs."""

    def visited(self, url: str, status: int | None, outcome: str) -> None:
        pass

    def crawling(self, progress: Progress) -> None:
        pass

    def finalizing(self, step: str, done: int, total: int) -> None:
        pass
