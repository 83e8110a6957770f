#!/bin/bash
# Moves the cache archives in archives/ into the build cache. A build that failed has left none.
set -euo pipefail
shopt -s nullglob

for archive in archives/*.cache.tar; do
    torchkiln cache import "$archive"
    rm "$archive"
done
