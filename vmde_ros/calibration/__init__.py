"""What is learnt about the robot while it drives."""
