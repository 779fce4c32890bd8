"""Whether a reference names the page that it stands on."""

from crawler.urls.normalise import resolve, split


class OwnUrls:
    """The host is left aside, as a staging site has another."""

    def __init__(self, url: str, canonical: str | None) -> None:
        self._url = url
        self._canonical = canonical or url

    def include(self, reference: str) -> bool:
        return self._place(reference) in (self._place(self._url), self._place(self._canonical))

    def is_another_page(self, reference: str) -> bool:
        """The root is not: some sites give it as the page of every article."""
        return bool(self._place(reference)) and not self.include(reference)

    def _place(self, reference: str) -> str | None:
        url = resolve(reference, self._url)
        return split(url)[1].rstrip("/") if url else None
