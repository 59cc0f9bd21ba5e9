"""What a run records of each push, and how bags and tables hold that."""
