"""Data types, geometry, the vehicle and parameter loading. SI units; REP 103 and 105."""
