"""The time limits that the user does not set, in seconds. Choose one by what the wait is for."""

POLL_SECONDS = 0.03
"""How often a wait looks whether it was cancelled."""
GLANCE_SECONDS = 2.0
"""For an optional look that most runs pay for, such as repeating a test that may be flaky."""
INQUIRY_SECONDS = 10.0
"""For runs that settle one question which has come up, such as which test pollutes another."""
ANSWER_SECONDS = 10.0
"""For another program to answer, to give up a lock or to stop."""
SILENCE_SECONDS = 5.0
"""How long the user goes without a sign that a run is alive."""

# A first run cannot tell a slow test from a hang. `test_timeout` is the user's way to say.
HANG_CPU_SECONDS = 6.0
HANG_WALL_SECONDS = 20.0
LONG_SUITE_SECONDS = 60.0
"""From here on, the likeliest tests of a suite run first, and a stop hook runs no others."""
