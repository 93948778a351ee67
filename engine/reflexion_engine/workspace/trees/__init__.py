"""Reads the two trees of a change. Nothing is written to the project or its repository."""
