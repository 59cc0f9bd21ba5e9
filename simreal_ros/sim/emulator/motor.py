"""The mechanics of one position servo. Angles are radians at its shaft."""

import math
from dataclasses import dataclass


@dataclass
class Motor:
    """A profile that runs to the goal at a set speed, a shaft that lags it, and a loose gear."""

    angle: float
    top_speed: float
    lag: float
    backlash: float
    powered: bool = False
    blocked: bool = False
    speed_limit: float = math.inf
    velocity: float = 0.0

    def __post_init__(self) -> None:
        self.goal = self.profile = self.link = self.angle

    def step(self, seconds: float) -> None:
        if not self.powered:
            self.profile, self.velocity = self.angle, 0.0
            return
        reach = min(self.speed_limit, self.top_speed) * seconds
        self.profile += min(max(self.goal - self.profile, -reach), reach)
        share = 0.0 if self.blocked else -math.expm1(-seconds / self.lag) if self.lag else 1.0
        self.velocity = (self.profile - self.angle) * share / seconds
        self.angle += self.velocity * seconds
        play = self.backlash / 2
        self.link = min(max(self.link, self.angle - play), self.angle + play)
