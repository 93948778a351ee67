"""The stages of one run, from the snapshot to a proved patch for each failure."""
