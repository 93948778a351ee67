"""What the text of tests says. It words and grades what a run has found."""
