"""The checks that `verify` makes on anybody's change. Start at `policy.py`."""
