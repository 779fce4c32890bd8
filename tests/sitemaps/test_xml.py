from lxml import etree
from sitemaps.samples import VIDEO, S

from crawler import Entry, Video, sitemap


def test_a_video_is_written_in_the_schemas_order():
    (video,) = sitemap([Entry(S, videos=[Video(live=False, tags=["a", "<b>"], duration=60, **VIDEO)])]).iter("{*}video")
    names = ["thumbnail_loc", "title", "description", "player_loc", "duration", "tag", "tag", "live"]
    assert [etree.QName(child).localname for child in video] == names
    assert [child.text for child in video[4:]] == ["60", "a", "<b>", "no"]
