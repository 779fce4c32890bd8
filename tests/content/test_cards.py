"""The entries of a list, in the markup of real shops, blogs and forums."""

from tools import cases, parsed

from crawler.content.cards import have_the_same_words

NAMES = ["forged-garden-spade", "wide-leaf-rake", "copper-watering-can", "folding-pruning-saw"]
EXCERPT = "We tried it for a whole season, in clay and in sand, and here is what we think of it now. " * 2

# Each has the list, and one entry of it.
MARKUP = {
    "WooCommerce": (
        '<ul class="products columns-4">{}</ul>',
        """<li class="product type-product"><a href="{url}" class="woocommerce-LoopProduct-link">
        <img src="/uploads{url}.jpg" alt=""><h2 class="woocommerce-loop-product__title">{title}</h2>
        <span class="price"><bdi>{note}</bdi></span></a>
        <a href="?add-to-cart={number}" class="button" rel="nofollow">Add to cart</a></li>""",
    ),
    "Shopify": (
        '<ul id="product-grid" class="grid">{}</ul>',
        """<li class="grid__item"><div class="card"><div class="card__media"><img src="/cdn{url}.jpg" alt="{title}">
        </div><div class="card__content"><h3 class="card__heading"><a href="{url}">{title}</a></h3>
        <div class="price"><span class="visually-hidden">Regular price</span><span>{note}</span></div></div></div></li>
        """,
    ),
    "Magento": (
        '<ol class="products list items">{}</ol>',
        """<li class="item product"><div><a href="{url}" class="photo"><img src="/media{url}.jpg" alt="{title}"></a>
        <div class="details"><strong class="name"><a href="{url}">{title}</a></strong>
        <div class="price-box"><span class="price">{note}</span></div>
        <form action="/cart/add"><button>Add to Cart</button></form></div></div></li>""",
    ),
    "a WordPress theme": (
        "{}",
        """<article class="post hentry"><header><h2 class="entry-title"><a href="{url}">{title}</a></h2></header>
        <div class="entry-summary"><p>{note}. {excerpt}</p></div>
        <footer>By <a href="/author/ann/">Ann</a> in <a href="/category/tools/">Tools</a></footer></article>""",
    ),
    "a WordPress block theme": (
        '<ul class="wp-block-post-template">{}</ul>',
        """<li class="wp-block-post post hentry"><h2 class="wp-block-post-title"><a href="{url}">{title}</a></h2>
        <div class="wp-block-post-excerpt"><p>{note}. {excerpt}</p></div></li>""",
    ),
    "Ghost": (
        '<div class="post-feed">{}</div>',
        """<article class="post-card"><a class="post-card-content-link" href="{url}"><header><h2>{title}</h2></header>
        <div class="post-card-excerpt">{note}. {excerpt}</div></a><footer>4 min read</footer></article>""",
    ),
    "Jekyll": (
        '<ul class="post-list">{}</ul>',
        '<li><h3><a class="post-link" href="{url}">{title}</a></h3><span class="post-meta">{note}</span></li>',
    ),
    "Jekyll, with the date first": (
        '<ul class="post-list">{}</ul>',
        '<li><span class="post-meta">{note}</span><h3><a class="post-link" href="{url}">{title}</a></h3></li>',
    ),
    "phpBB": (
        '<ul class="topiclist topics">{}</ul>',
        """<li class="row"><dl><dt><div class="list-inner"><a href="{url}" class="topictitle">{title}</a><br>
        <div class="topic-poster">by <a href="/member?u=2" class="username">ann</a></div></div></dt>
        <dd class="posts">{note}</dd><dd class="lastpost">by <a href="/member?u=3">bob</a></dd></dl></li>""",
    ),
    "Discourse": (
        "<table class='topic-list'><thead><tr><th>Topic<th>Replies</thead><tbody>{}</tbody></table>",
        """<tr class="topic-list-item"><td class="main-link"><a href="{url}" class="title">{title}</a>
        <div class="link-bottom-line"><a href="/c/tools/5">Tools</a></div></td><td class="replies">{note}</td></tr>""",
    ),
    "a table": (
        "<table>{}</table>",
        '<tr><td>{number}</td><td><a href="{url}">{title}</a></td><td>{note}</td></tr>',
    ),
}
BUTTON_LAST = (
    '<div class="row">{}</div>',
    """<div class="col"><div class="card"><div class="card-body"><h5 class="card-title">{title}</h5>
        <p class="card-text">{note}</p><a href="{url}" class="btn">View</a></div></div></div>""",
)
URLS = [f"/p/{name}" for name in NAMES]


def cards_in(main, around=""):
    return parsed(f"<html lang=en><body>{around}<main><h1>Tools</h1>{main}</main></body></html>").links.cards


def cards_of(markup, notes=(), order=range(4)):
    """`notes` replace the prices of some entries, by their numbers."""
    whole, entry = markup
    entries = [
        entry.format(
            url=URLS[number],
            title=NAMES[number].replace("-", " ").capitalize(),
            number=number + 1,
            note=dict(notes).get(number, f"${number + 10}.00"),
            excerpt=EXCERPT,
        )
        for number in order
    ]
    cards = cards_in(whole.format("".join(entries)))
    return {url: card for url, card in cards.items() if url in URLS}


@cases("markup", MARKUP)
def test_each_entry_is_a_card(markup):
    assert list(cards_of(markup)) == URLS


@cases("markup", MARKUP)
def test_a_change_in_an_entry_changes_its_card_and_no_other(markup):
    before, after = cards_of(markup), cards_of(markup, {1: "Sold out"})
    assert [url for url in before if before[url] != after[url]] == [URLS[1]]


@cases("markup", MARKUP)
def test_a_card_is_the_same_at_any_place_in_its_list(markup):
    assert cards_of(markup, order=[3, 1, 0, 2]) == cards_of(markup) != {}


def test_the_text_above_a_button_belongs_to_that_buttons_card():
    before, after = cards_of(BUTTON_LAST), cards_of(BUTTON_LAST, {1: "Sold out"})
    assert [url for url in before if before[url] != after[url]] == [URLS[1]]


@cases(
    ("before", "after", "is_same", "has_same_words"),
    {
        "an age": ("5 minutes ago", "2 hours ago", True, True),
        "white space": ("In stock", "In\n  stock ", True, True),
        "hidden text": ("New", "New<span hidden>token</span>", True, True),
        "views": ("99 views", "1,204 views", False, True),
        "a bare count": ("7", "8", False, True),
        "a price": ("$12.00", "$9.50", False, False),
        "a word": ("In stock", "Sold out", False, False),
    },
)
def test_noise_changes_no_card_and_a_count_none_of_its_words(before, after, is_same, has_same_words):
    one, other = (cards_of(MARKUP["a table"], {1: note})[URLS[1]] for note in (before, after))
    assert (one == other, have_the_same_words(one, other)) == (is_same, has_same_words)


def test_a_pager_below_a_list_is_no_card_and_changes_none():
    whole, entry = MARKUP["Shopify"]
    pager = '<div class="pages"><a href="?page=2">2</a> <a href="?page=3">3</a></div>'
    assert cards_of((whole + pager, entry)) == cards_of((whole, entry))
    entries = "".join(f"<li><a href={url}>{url}</a> New" for url in URLS)
    assert list(cards_in(f"<ul>{entries}</ul>{pager}")) == URLS


def test_an_entry_is_about_its_title_and_not_its_author_or_tags():
    entries = (f"<li><a href={url}>{url}</a> by <a href=/ann>Ann</a> in <a href=/tag/a>tools</a>" for url in URLS)
    assert list(cards_in(f"<ul>{''.join(entries)}</ul>")) == URLS


def test_each_of_a_row_of_bare_links_is_a_card_of_its_own():
    before = cards_in(" | ".join(f"<a href={url}>{url}</a>" for url in URLS))
    after = cards_in(" | ".join(f"<a href={url}>{url}</a>" for url in URLS[1:]))
    assert after == {url: before[url] for url in URLS[1:]}


@cases(
    ("main", "around"),
    {
        "a menu": ("<p>Hello", f"<nav><ul>{''.join(f'<li><a href={url}>{url}</a>' for url in URLS)}</ul></nav>"),
        "links in prose": ("".join(f"<p>{EXCERPT} See <a href={url}>this</a>. {EXCERPT}</p>" for url in URLS), ""),
        "two links": ("<ul><li><a href=/a>Previous post</a><li><a href=/b>Next post</a></ul>", ""),
        "other sites": ("".join(f"<li><a href=http://other.test{url}>{url}</a> New" for url in URLS), ""),
        "nofollow": ("".join(f"<li><a rel=nofollow href={url}>{url}</a> New" for url in URLS), ""),
    },
)
def test_what_is_no_card(main, around):
    assert cards_in(main, around) == {}
