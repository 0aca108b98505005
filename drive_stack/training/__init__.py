"""Fitting and scoring the predictor's network."""
