"""An arm of Feetech or Dynamixel servos on a serial bus."""
