"""What a run leaves behind: records of pushes, and the tables and bags that hold them."""
