"""ROS messages to arrays and back, for rclpy's classes and rosbags' alike."""
