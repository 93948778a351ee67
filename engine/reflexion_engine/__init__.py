"""The engine, which fixes tests and judges changes. Its entry points are in `run`."""
