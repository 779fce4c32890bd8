#!/bin/sh
# Refreshes the sitemap, and uploads it to a bucket. Keep state/ and public/ between nights, so that the guard has the
# old sitemap and only the parts that changed are sent.
set -e

crawler crawl https://example.com/ --db state/crawl.db -o public/sitemap.xml -q

# The parts go first, so that the index never names a file that is not there.
aws s3 sync public/ s3://my-bucket/ --exclude '*' --include 'sitemap-*'
aws s3 cp public/sitemap.xml s3://my-bucket/sitemap.xml
