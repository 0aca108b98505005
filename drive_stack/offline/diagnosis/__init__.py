"""Wiring faults, found by holding each sensor of a drive against physics and against the others."""
