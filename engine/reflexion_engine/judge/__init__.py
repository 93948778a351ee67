"""The one judge of every change: an ordered list of checks. Start at `trial`."""
