"""The snapshot of the user's project, and the copy of it in which tests run."""
