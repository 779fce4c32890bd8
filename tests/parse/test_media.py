"""Videos, news articles and the widest image."""

import json

from tools import SITE, cases, parsed

from storage.records import ArticleFacts, VideoFacts

VIDEO = {"@type": "VideoObject", "name": "T", "description": "D", "thumbnailUrl": "t.jpg", "contentUrl": "/v.mp4"}
WHOLE = VideoFacts("/d/t.jpg", "T", "D", "/v.mp4")
OPEN_GRAPH = "<meta name=twitter:title property=og:title content=O><meta property=og:description content=D>"
OPEN_GRAPH += "<meta property=og:image content=/o.jpg><meta property=og:video content=https://v.test/1>"
ARTICLE = {"@type": "NewsArticle", "headline": "Frost &amp; snow", "datePublished": "2024-03-01T10:00+01:00"}


def facts(data, more=""):
    return parsed(f"<script type=application/ld+json>{json.dumps(data)}</script>{more}").facts


@cases(
    ("data", "expected"),
    {
        "in a graph, twice": ({"@graph": [{"video": [VIDEO]}, VIDEO, {"@type": "VideoObject", "@id": "#v"}]}, [WHOLE]),
        "a thumbnail as a node": (VIDEO | {"thumbnailUrl": None, "thumbnail": {"url": "t.jpg"}}, [WHOLE]),
        "a thumbnail by its id": (
            [VIDEO | {"thumbnailUrl": {"@id": "#t"}}, {"@type": "ImageObject", "@id": "#t", "url": "t.jpg"}],
            [WHOLE],
        ),
        "described twice": ([VIDEO | {"name": ""}, VIDEO, VIDEO | {"duration": "9"}], [WHOLE]),
        "an escaped address": (VIDEO | {"contentUrl": "/v?a&amp;b"}, [VideoFacts("/d/t.jpg", "T", "D", "/v?a&b")]),
        "in a list of other pages": ({"itemListElement": [VIDEO]}, []),
        "the page as its file": (VIDEO | {"contentUrl": f"{SITE}/d/p#t=1"}, [VideoFacts("/d/t.jpg", "T", "D")]),
        "text that XML cannot hold": (VIDEO | {"name": "\0T\ud800\n"}, [WHOLE]),
        "odd values": ({"@type": "VideoObject", "name": 7, "contentUrl": [[], "data:,"]}, [VideoFacts()]),
    },
)
def test_videos(data, expected):
    assert list(facts(data).videos) == expected


@cases(
    ("duration", "seconds"),
    {"all units": ("P0DT1H2M3.5S", 3723), "a number": ("90", 90), "too long": ("PT9H", None), "words": ("1 h", None)},
)
def test_a_videos_duration(duration, seconds):
    assert facts(VIDEO | {"duration": duration}).videos[0].seconds == seconds


def test_a_long_title_is_cut():
    assert len(facts(VIDEO | {"name": "x" * 101}).videos[0].title) == 100


def test_open_graph_serves_if_json_ld_has_no_whole_video():
    assert facts(VIDEO, OPEN_GRAPH).videos == (WHOLE,)
    assert facts(VIDEO | {"name": ""}, OPEN_GRAPH).videos == (VideoFacts("/o.jpg", "O", "D", None, "https://v.test/1"),)
    assert facts({}, OPEN_GRAPH + "<meta property=og:video:type content=video/mp4>").videos[0].file
    second = "<meta property=og:video content=/v.mp4><meta property=og:video:type content=video/mp4>"
    assert facts({}, OPEN_GRAPH + second).videos[0].player == "https://v.test/1"


@cases(
    ("data", "is_news"),
    {
        "beside its page's node": ([{"@type": "WebPage", "url": "/d/p", "datePublished": "2020-01-01"}, ARTICLE], True),
        "twice": ([ARTICLE, ARTICLE | {"datePublished": "2024-03-01T09:00:00Z"}], True),
        "a kind of one": (ARTICLE | {"@type": ["Article", "OpinionNewsArticle"]}, True),
        "a blog post": (ARTICLE | {"@type": "BlogPosting"}, False),
        "another page's": (ARTICLE | {"url": "/other"}, False),
        "a list of them": ([ARTICLE, ARTICLE | {"datePublished": "2024-03-02"}], False),
    },
)
def test_articles(data, is_news):
    assert facts(data).article == (ArticleFacts("Frost & snow", "2024-03-01T09:00:00Z") if is_news else None)


@cases(
    ("attributes", "expected"),
    {
        "commas in an address": ("src=/s srcset='/m 800w,/w_9,q_8/l 1600w , /t 10w'", "/w_9,q_8/l"),
        "densities": ("src=/s srcset='/a, /b 2x, /c 1.5x'", "/b"),
        "only smaller ones": ("src=/s srcset='/a 0.5x'", "/s"),
        "lazy": ("src=data:, srcset='data:, 9999w' data-srcset='/a 10w'", "/a"),
        "a placeholder": ("data-src=/s srcset='data:image/gif;base64,AAAA 100w'", "/s"),
        "broken": ("src=/s srcset=', ,/a big'", "/s"),
    },
)
def test_the_widest_image(attributes, expected):
    assert parsed(f"<img {attributes}>").images == [expected]
