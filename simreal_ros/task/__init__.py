"""The task: poses, actions, targets, what a hit is, the slide, the planners and the trial loop."""
