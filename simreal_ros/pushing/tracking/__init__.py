"""From camera images to the pose of the box on the lane."""
