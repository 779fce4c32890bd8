"""Writes media.xml, a sitemap of one page that has a video and is a news article."""

from crawler import Entry, News, Video, write_sitemap

video = Video(
    thumbnail_loc="https://example.com/roses.jpg",
    title="Pruning roses",
    description="Where to cut, and when.",
    content_loc="https://example.com/roses.mp4",
)
news = News(name="The Garden Post", language="en", publication_date="2025-03-01", title="Time to prune")
write_sitemap([Entry("https://example.com/roses", videos=[video], news=news)], "media.xml")
