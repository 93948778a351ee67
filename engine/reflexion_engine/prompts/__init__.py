"""What a model is shown: a template for each role, and the evidence that fills it."""
