"""What outlives a run, in the user's own folders. A failure to store never fails a fix."""
