#!/bin/sh
# Crawls through a Dask cluster of one worker, all on this machine. First install the extra: pip install '.[cluster]'
# For a site that is built by scripts, install '.[cluster,render]' and Chromium too, and add --render.
#
# Across machines, run the scheduler once and a worker on each machine, with private addresses in place of 127.0.0.1.
# Keep the address flags. Without them Dask listens on every interface, and whoever reaches it can run code on it.
set -e

dask scheduler --host 127.0.0.1 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0 &
scheduler=$!
dask worker tcp://127.0.0.1:8786 --host 127.0.0.1 --dashboard-address 127.0.0.1:0 &
worker=$!
trap 'kill $worker; wait $worker || true; kill $scheduler' EXIT

# --workers is the number of requests at once, over all the workers together. Dask's --nthreads does not limit it.
crawler crawl https://example.com/ --cluster tcp://127.0.0.1:8786 --workers 16
