#!/bin/sh
# Checks the built site in public/ before it is deployed. Fails if its sitemap has an error, or on any of the findings
# that --fail-on names.
#
# If the build has no sitemap of its own, use `crawler crawl` in place of `crawler audit`, and leave out --db, orphan
# and missing-entry.
set -e

python3 -m http.server 8000 --bind 127.0.0.1 --directory public 2>/dev/null &
trap "kill $!" EXIT
sleep 2

# With --public-url, the live site's URLs in the sitemap and in canonicals stand for the local ones.
crawler audit http://127.0.0.1:8000/ --public-url https://example.com --fresh
crawler findings --db audit.db --fail-on broken-link,redirect-chain,orphan,missing-entry -o findings.csv
