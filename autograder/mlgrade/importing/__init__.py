"""mlgrade import: from another tool's autograder to an assignment of ours, with its tests unchanged."""
