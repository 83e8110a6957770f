"""From pristine sources and a series of patches to the patched tree, and back."""
