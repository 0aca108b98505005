"""Whole tasks on recorded input, returning plain results."""
