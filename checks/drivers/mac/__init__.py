"""`try-mac`, which builds and tries all that needs a real Mac."""
