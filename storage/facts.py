"""What a page says about itself. The parser fills this in, and it is stored as it is."""

import msgspec


class VideoFacts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Its addresses are paths if they are on the site."""

    thumbnail: str | None = None
    title: str | None = None
    description: str | None = None
    file: str | None = None
    player: str | None = None
    seconds: int | None = None
    published: str | None = None
    expires: str | None = None

    @property
    def missing(self) -> list[str]:
        """Of what a sitemap needs."""
        needed = {
            "a title": self.title,
            "a description": self.description,
            "a thumbnail": self.thumbnail,
            "a file or a player": self.file or self.player,
        }
        return [name for name, value in needed.items() if not value]


class ArticleFacts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    title: str
    published: str
    language: str | None = None


class Facts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Kept as JSON, so a new field needs a default and no migration."""

    title: str | None = None
    noindex: str | None = None  # the tag or header that says so
    unavailable_after: str | None = None  # when it will be noindex
    bad_canonical: str | None = None  # what is wrong with its canonical tags
    script_only: bool = False  # it has scripts but no links
    says_not_found: bool = False
    gist: int | None = None  # stands for the fingerprint, where a firewall's page would differ on each request
    language: str | None = None  # of <html>
    videos: tuple[VideoFacts, ...] = ()
    article: ArticleFacts | None = None
