"""The only package that imports rclpy."""
