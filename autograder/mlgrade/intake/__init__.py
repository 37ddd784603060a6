"""From an upload as it arrives to the files that get graded."""
