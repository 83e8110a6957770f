"""Builds a Python package with its own back end, such as setuptools, for a variant."""
