"""The checks on anybody's change."""
