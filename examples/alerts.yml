# Alerting rules for Prometheus. This line in cron gives the gauges to the node exporter's textfile collector:
#
#   */10 * * * * cd /var/lib/prometheus/node-exporter && crawler status -c /etc/crawler.toml --format prometheus > sitemap.new && mv sitemap.new sitemap.prom

groups:
  - name: sitemap
    rules:
      - alert: SitemapNotPublished
        expr: time() - sitemap_crawl_last_publication_timestamp_seconds > 2 * 86400
      - alert: SitemapRunFailed
        expr: sitemap_crawl_last_run_exit_code != 0 != 3  # 3 is a pause, and 4 the guard's refusal
      - alert: SitemapStateMissing
        expr: sitemap_crawl_state_readable == 0 or absent(sitemap_crawl_state_readable)
        for: 1h
