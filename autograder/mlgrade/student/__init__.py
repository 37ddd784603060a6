"""What students run in the folder that they unpacked: the public tests, and building the hand-in."""
