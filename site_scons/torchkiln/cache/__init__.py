"""The build cache: results of steps, stored under the hash of all that went into them."""
