"""A forum in the manner of phpBB: rows with counts of replies and views, and links to authors and last posts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from living.model import LivingSite, Page, Pages, link, paged, written

TOPICS_A_PAGE = 25
POSTS_A_PAGE = 10


class Post(NamedTuple):
    number: int
    author: int
    moment: float
    text: str


@dataclass
class Topic:
    number: int
    board: int
    title: str
    posts: list[Post]
    views: int

    def path(self, page: int = 1) -> str:
        return f"/viewtopic.php?t={self.number}" + _start(page, POSTS_A_PAGE)


class Forum(LivingSite):
    """A reply lifts its topic, and most go to the latest topics. No list shows that a post has been edited."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.boards = [self.phrase(2, 3) for _ in range(8)]
        self.members = [self.phrase(1, 1) for _ in range(150)]
        self.topics: list[Topic] = []  # the one with the latest post comes last
        self._add_posts(self.moments(8500, days=200))

    def _add_posts(self, moments: list[float]) -> None:
        for moment in moments:
            post = Post(next(self.numbers), self.dice.randrange(len(self.members)), moment, self.paragraph())
            topic = self._new_topic() if self.happens(0.2) or len(self.topics) < 50 else self._take_topic()
            topic.posts.append(post)
            self.topics.append(topic)

    def _new_topic(self) -> Topic:
        (board,) = self.dice.choices(range(8), weights=(8, 6, 4, 3, 2, 2, 1, 1))
        return Topic(next(self.numbers), board, self.phrase(3, 8), [], self.dice.randrange(5, 300))

    def _take_topic(self) -> Topic:
        reach = len(self.topics) if self.happens(0.1) else 40
        return self.topics.pop(-self.dice.randint(1, reach))

    def live_a_day(self) -> None:
        self.topics = [topic for topic in self.topics if not self.happens(0.0003)]
        for topic in self.topics:
            topic.views += self.dice.choice((0, 0, 1, 2, 7))
            if self.happens(0.001):
                topic.posts[0] = topic.posts[0]._replace(text=self.paragraph())
        self._add_posts(self.moments(self.dice.randint(30, 60)))

    def pages(self) -> Pages:
        rows = []
        for board, name in enumerate(self.boards):
            topics = [topic for topic in reversed(self.topics) if topic.board == board]
            posts = sum(len(topic.posts) for topic in topics)
            rows.append(_row(link(f"/viewforum.php?f={board}", name), len(topics), posts, self._last_post(topics[0])))
            yield from self._board(board, topics)
        index = _table(("Forum", "Topics", "Posts", "Last post"), rows)
        yield "/", Page("Board index", f"<h2>Board index</h2>{index}", borrowed=index)
        for topic in self.topics:
            yield from self._topic(topic)
        for member, name in enumerate(self.members):
            yield _profile(member), Page(name, f"<h2>Viewing profile: {name}</h2>", is_real=False)

    def _board(self, board: int, topics: list[Topic]) -> Pages:
        def path_of(page: int) -> str:
            return f"/viewforum.php?f={board}" + _start(page, TOPICS_A_PAGE)

        name = self.boards[board]
        for path, shown, pager in paged(topics, TOPICS_A_PAGE, path_of):
            table = _table(("Topics", "Replies", "Views", "Last post"), list(map(self._topic_row, shown)))
            last_posts = [topic.posts[-1] for topic in shown]
            yield path, Page(name, f"<h2>{name}</h2>{table}{pager}", borrowed=(last_posts, pager))

    def _topic_row(self, topic: Topic) -> str:
        title = f"{link(topic.path(), topic.title)}<br>{self._byline(topic.posts[0])}"
        return _row(title, len(topic.posts) - 1, topic.views, self._last_post(topic))

    def _last_post(self, topic: Topic) -> str:
        post = topic.posts[-1]
        return f"{self._byline(post)} {link(f'/viewtopic.php?p={post.number}#p{post.number}', 'Go to last post')}"

    def _byline(self, post: Post) -> str:
        author = link(_profile(post.author), self.members[post.author])
        return f"by {author} » {written(post.moment, '%a %b %d, %Y %H:%M')}"

    def _topic(self, topic: Topic) -> Pages:
        """A post's own URL gives the page that it is on, and names that page as canonical."""
        back = link(f"/viewforum.php?f={topic.board}", f"Return to {self.boards[topic.board]}")
        for path, shown, pager in paged(topic.posts, POSTS_A_PAGE, topic.path):
            posts = "".join(map(self._post, shown))
            head = f'<link rel="canonical" href="{path.replace("&", "&amp;")}">'
            page = Page(topic.title, f"<h2>{topic.title}</h2>{posts}{pager}<p>{back}</p>", posts, pager, head)
            yield path, page
            for post in shown:
                yield f"/viewtopic.php?p={post.number}", page._replace(is_real=False)

    def _post(self, post: Post) -> str:
        byline = f'<p class="author">{self._byline(post)}</p>'
        return f'<div class="post" id="p{post.number}">{byline}<div class="content">{post.text}</div></div>'

    def around(self, main: str) -> str:
        header = f'<div id="page-header" role="banner">{link("/", "Board index")}</div>'
        return f'{header}<div id="page-body" role="main">{main}</div>'


def _start(page: int, size: int) -> str:
    return f"&start={(page - 1) * size}" if page > 1 else ""


def _profile(member: int) -> str:
    return f"/memberlist.php?mode=viewprofile&u={member}"


def _row(*cells: object) -> str:
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _table(headings: Sequence[str], rows: Sequence[str]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
