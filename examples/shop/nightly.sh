#!/bin/sh
# Lists the products from the shop's database, and then crawls with crawler.toml. If the query fails, the crawl does
# not start. A product that the database has, but that the site answers with 404, is not listed.
set -e
cd "$(dirname "$0")"

sqlite3 -csv -header shop.db > products.csv \
  "SELECT 'https://shop.example.com/' || language || '/p/' || slug AS url, updated AS lastmod
   FROM products WHERE is_for_sale"
crawler crawl -q
