"""Sitemaps for a site to serve, and auditing them."""

from sites import html, plain
from tools import audited, urls_by_kind

NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(root, *urls, **dates):
    def entry(url):
        lastmod = f"<lastmod>{dates[url[1:]]}</lastmod>" if url[1:] in dates else ""
        return f"<url><loc>{root if url.startswith('/') else ''}{url}</loc>{lastmod}</url>\n"

    return plain(f"<urlset {NAMESPACE}>\n{''.join(map(entry, urls))}</urlset>", "text/xml")


def index(root, *paths):
    parts = "".join(f"<sitemap><loc>{root}{path}</loc></sitemap>" for path in paths)
    return plain(f"<sitemapindex {NAMESPACE}>{parts}</sitemapindex>", "text/xml")


def modified(date):
    return html(text="dated", head=f'<meta property="article:modified_time" content="{date}">')


def audit(site, *paths, **options):
    urls = [site.origin + path for path in paths or ["/"]]
    return audited(*urls, **options).conclusion


def found(site):
    return urls_by_kind(site, "audit.db")
