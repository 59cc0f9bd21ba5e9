# A simreal_ros regression case: the strike was sound, and something else went wrong.
format: 1
rig: gym
target: 0.5059
cause: mishap
world: {friction: 0.3497, friction_scatter: 0.0212, gain: 0.9005, sensor_noise: 0.008762}
happened: {trial: 839, outcome: stopped, speed: 2.0518, miss: -0.1973}
