"""The worker: it takes jobs from the host, runs each in a fork, and cleans up after it."""
