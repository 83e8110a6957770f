"""Steps, and how one is found stale, fetched from the cache, run and recorded."""
