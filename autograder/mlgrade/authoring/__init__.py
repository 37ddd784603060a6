"""What is derived from the reference solution: stencil, recording, verification and zips."""
