"""Notices when URLs of one shape keep filling the queue."""

from collections import Counter, deque

from crawler.urls.forms import shape_of

SAMPLE_SIZE = 200

_DOMINANT = 160


class QueueWatch:
    def __init__(self) -> None:
        self._shapes: deque[str | None] = deque(maxlen=3)
        self._lengths: deque[int] = deque(maxlen=3)

    def flooding_shape(self, last_paths: list[str], queue_length: int) -> str | None:
        """Takes a sample. Returns the shape that has filled a growing queue three samples in a row, if any."""
        shape = _dominant_shape(last_paths)
        self._shapes.append(shape)
        self._lengths.append(queue_length)
        if self._shapes.count(shape) < 3:
            return None
        first, second, third = self._lengths
        return shape if first < second < third else None


def _dominant_shape(paths: list[str]) -> str | None:
    for shape, count in Counter(map(shape_of, paths)).most_common(1):
        if count >= _DOMINANT:
            return shape
    return None
