"""How modules are found, compiled and imported ahead of time."""
