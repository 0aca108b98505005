"""A simulated car, its sensors and its traffic, for closed-loop drives."""
