"""ROS messages to and from core types, for rclpy and rosbags objects alike."""
