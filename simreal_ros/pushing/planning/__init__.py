"""Plans the swing that strikes the box, and checks every strike that a rig allows."""
