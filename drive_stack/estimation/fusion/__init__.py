"""What each kind of sample does to a belief: which scalars it measures, how noisy they are, and when to refuse it."""
