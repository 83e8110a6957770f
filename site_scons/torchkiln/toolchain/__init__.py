"""Finding the compiler and linker, and the flags and stubs that aim them at a variant."""
