"""Any camera: its frames, its intrinsics, its time stamps, and ArUco markers in its images."""
