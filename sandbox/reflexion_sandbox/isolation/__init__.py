"""The ways of containing a process, one file each. Start at `choice.choose_backend`."""
