"""Which tests the user means, and the actions and lenses that name them."""
