"""Where the vehicle is, from IMU, GNSS, wheel speed and steering."""
