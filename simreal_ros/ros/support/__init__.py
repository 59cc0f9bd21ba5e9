"""What the nodes share: their base class, topics, messages, frames and health."""
