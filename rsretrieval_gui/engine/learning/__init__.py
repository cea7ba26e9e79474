"""Training models on labelled examples, and measuring them."""
