"""Run in an empty folder, by the Python of an environment that has no extra yet. Its argument is for pip.

It crawls on a budget and audits, and then installs extras to render and to publish to a bucket.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "scripts"), str(ROOT / "tests")]


def install(extras: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", f"sitemap-crawl{extras} @ {sys.argv[1]}"], check=True)


def crawler(*arguments: str, exit_code: int = 0) -> str:
    done = subprocess.run([Path(sys.executable).with_name("crawler"), *arguments], stdout=subprocess.PIPE, text=True)
    assert done.returncode == exit_code, (arguments, done.returncode)
    return done.stdout


install("")

import buckets  # noqa: E402 - it needs lxml
from demo_site import serving  # noqa: E402
from servers import scripted  # noqa: E402

with serving() as url:
    crawler("crawl", url, "--budget", "50")
    assert 10 < Path("sitemap.xml").read_text().count("<loc>") < 50
    crawler("crawl", url)
    crawler("check", "sitemap.xml")
    crawler("audit", "-q", f"{url}sitemap.xml", "--entries-only", exit_code=1)  # its sitemap has dead entries
assert "/shop/seeds/item-201" in crawler("report", "--db", "audit.db", "-o", "-")

install("[render,bucket]")
with scripted(12) as site, buckets.s3_server(ROOT / ".venv/bin/python") as port, buckets.Bucket(port, "maps") as bucket:
    os.environ |= buckets.OFFLINE | {"AWS_ENDPOINT_URL": bucket.endpoint}
    crawler("crawl", site.url, "--render", "--db", "rendered.db", "-o", f"{bucket.url}sitemap.xml")
    assert len(bucket.served("sitemap.xml")) == 12
