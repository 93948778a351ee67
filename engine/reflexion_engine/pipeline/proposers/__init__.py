"""The sources of patches. A new one is a file here, and an entry in its job's list."""
