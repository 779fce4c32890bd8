"""URLs, HTTP and HTML. `visit(job)` takes and returns plain values, so it can run anywhere."""
