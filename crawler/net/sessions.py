"""What this process keeps open between one job's visits: its connections and its browser."""

import threading
from collections.abc import Callable
from typing import Any, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


Held = TypeVar("Held", bound=_Closable)

_sessions: dict[str, dict[object, Any]] = {}
_lock = threading.Lock()


def held(session: str, make: Callable[..., Held], *arguments: object) -> Held:
    """The session's one `make(*arguments)`, made on first use."""
    with _lock:
        things = _sessions.setdefault(session, {})
        if make not in things:
            things[make] = make(*arguments)
        thing: Held = things[make]
        return thing


def release(session: str) -> None:
    """Closes all that the session holds, oldest first."""
    with _lock:
        things = _sessions.pop(session, {})
    for thing in things.values():
        thing.close()
