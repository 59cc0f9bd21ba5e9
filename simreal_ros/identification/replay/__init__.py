"""From a recording to episodes that a model can replay, and how far the replay is off."""
