"""Run by the Python of an environment that holds the wheel, in an empty folder: crawls, audits, and then renders."""

import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

from demo_site import serving
from servers import scripted


def crawler(*arguments: str, exit_code: int = 0) -> str:
    done = subprocess.run([Path(sys.executable).with_name("crawler"), *arguments], stdout=subprocess.PIPE, text=True)
    assert done.returncode == exit_code, (arguments, done.returncode)
    return done.stdout


with serving() as url:
    crawler("crawl", url)
    crawler("check", "sitemap.xml")
    crawler("audit", "-q", f"{url}sitemap.xml", "--entries-only", exit_code=1)  # its sitemap has dead entries
assert "/shop/seeds/item-201" in crawler("report", "--db", "audit.db", "-o", "-")

(wheel,) = Path().glob("*.whl")
subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", f"{wheel}[render]"], check=True)
with scripted(12) as site:
    assert crawler("crawl", site.url, "--render", "--db", "rendered.db", "-o", "-").count("<loc>") == 12
