"""--include and --exclude."""

import re
from collections.abc import Iterable


class UrlPatterns:
    def __init__(self, include: Iterable[str], exclude: Iterable[str]) -> None:
        self._include = [re.compile(pattern) for pattern in include]
        self._exclude = [re.compile(pattern) for pattern in exclude]

    def excluded_by(self, url: str) -> str | None:
        """The first --exclude pattern that matches."""
        for pattern in self._exclude:
            if pattern.search(url):
                return pattern.pattern
        return None

    def is_excluded(self, url: str) -> bool:
        return self.excluded_by(url) is not None

    def allow(self, url: str) -> bool:
        return self.is_included(url) and not self.is_excluded(url)

    def is_included(self, url: str) -> bool:
        """Every URL is, if there is no --include."""
        return not self._include or any(pattern.search(url) for pattern in self._include)
