"""The best estimate of a whole recorded drive, and the calibration that it reveals."""
