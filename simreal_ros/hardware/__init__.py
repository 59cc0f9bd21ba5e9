"""A real arm: servo protocols, and the safety that stands between any policy and them."""
