# Refreshes the sitemap every night. The sitemap and the state are in buckets, so the runner keeps nothing.
#
# Save this as .github/workflows/sitemap.yml. Set the variable SITEMAP_CRAWL to the git URL of sitemap-crawl, and the
# two secrets to keys that may list, read, write and delete in both buckets.
#
# GitHub stops the schedule of a public repository after 60 days without activity, and with it the last step's check.
# So run that check from outside GitHub too.

name: Sitemap
on:
  schedule:
    - cron: "15 2 * * *"
  workflow_dispatch:
concurrency: sitemap
permissions:
  contents: read
jobs:
  sitemap:
    runs-on: ubuntu-latest
    env:
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      STATE: s3://example-private/state/
    steps:
      - run: pipx install "sitemap-crawl[bucket] @ git+${{ vars.SITEMAP_CRAWL }}"
      # Exit 3 is a pause, as when the site is down. The next night goes on.
      - run: crawler crawl https://example.com/ -o s3://example-com/sitemap.xml --keep-state "$STATE" --budget 5h || [ $? = 3 ]
      # This fails the job until the first sitemap is published, and when none has been for three days.
      - run: crawler status --keep-state "$STATE" --max-age 3d
