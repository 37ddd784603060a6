"""Loading a converted notebook without a kernel, and running its answer cells."""
