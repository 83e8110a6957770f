"""Variant files and recipes, read once into frozen objects."""
