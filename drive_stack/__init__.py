"""State estimation, motion prediction, planning and a safety gate for a car, on ROS 2."""
