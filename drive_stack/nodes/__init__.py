"""The ROS 2 nodes: wiring only, and the only place that imports rclpy."""
