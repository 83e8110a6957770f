"""Fetch pinned sources, verify their content, and keep them outside the checkout."""
