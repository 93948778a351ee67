"""Runs of the engine, from the request to the closing message."""
