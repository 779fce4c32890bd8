# Refreshes the sitemap every night. It keeps the state file in the cache, and commits the sitemap.
#
# Save this as .github/workflows/sitemap.yml. Set the variable SITEMAP_CRAWL to the git URL of sitemap-crawl, and the
# secret SITEMAP_KEY to a long random text.
#
# GitHub stops the schedule of a public repository after 60 days without activity. A sitemap that changes keeps the
# repository active. For a quiet site, also watch the workflow's last run from outside GitHub.

name: Sitemap
on:
  schedule:
    - cron: "15 2 * * *"
  workflow_dispatch:
concurrency: sitemap
permissions:
  contents: write
  actions: write
defaults:
  run:
    shell: bash
env:
  # A cache key is written only once, and a re-run keeps its run_id, so the key holds the attempt too.
  CACHE_KEY: sitemap-${{ github.run_id }}-${{ github.run_attempt }}
jobs:
  sitemap:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.ref }}
      - run: pipx install "git+${{ vars.SITEMAP_CRAWL }}"
      - uses: actions/cache/restore@v5
        with:
          path: state.gpg
          key: ${{ env.CACHE_KEY }}
          restore-keys: sitemap-
      # The state is encrypted because pull requests can read the default branch's caches.
      # If you change the secret, delete the caches. Without a cache, the next run starts afresh.
      - name: Unpack the state
        id: unpack
        env:
          KEY: ${{ secrets.SITEMAP_KEY }}
        run: |
          mkdir state
          [ ! -f state.gpg ] || gpg --batch --passphrase "${KEY:?}" --decrypt state.gpg | tar -xf -
      # Exit 3 is a pause, as when the site is down. The next night goes on.
      - name: Crawl
        run: crawler crawl https://example.com/ --db state/crawl.db -o public/sitemap.xml --budget 5h || [ $? = 3 ]
      - name: Pack the state
        id: pack
        if: always() && steps.unpack.outcome == 'success'
        env:
          KEY: ${{ secrets.SITEMAP_KEY }}
        run: tar -cf - state | gpg --batch --yes --passphrase "${KEY:?}" --symmetric --output state.gpg
      - uses: actions/cache/save@v5
        if: always() && steps.pack.outcome == 'success'
        with:
          path: state.gpg
          key: ${{ env.CACHE_KEY }}
      # A push with the job's token starts no workflow. Name your own workflow in place of deploy.yml, and give it a
      # workflow_dispatch trigger. If your host deploys on every push, drop that line.
      - name: Commit and deploy
        if: hashFiles('public/sitemap.xml') != ''
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add --all --force -- 'public/sitemap*.xml*'
          git diff --cached --quiet && exit
          git config user.name github-actions
          git config user.email github-actions@users.noreply.github.com
          git commit -m "Update the sitemap"
          git pull --rebase
          git push
          gh workflow run deploy.yml
      # This fails the job until the first sitemap is published, and when none has been for three days.
      - run: crawler status --db state/crawl.db --max-age 3d
