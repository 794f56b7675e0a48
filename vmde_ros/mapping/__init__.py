"""What is blocked, free or unknown: in one picture, around the robot, and over a whole site."""
