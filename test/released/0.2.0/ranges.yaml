# Each range holds 95% of single pushes, scatter included: randomise over these, not
# over the much narrower interval of the mean.
# A value varies as (speed / at_speed) ** exponent.
format: 1
rig: lab_paddle
friction: {mean: 0.35166, low: 0.33964, high: 0.3641, at_speed: 1.86238, exponent: -0.00209,
  effective: false}
gain: {mean: 0.99393, low: 0.98491, high: 1.00303, at_speed: 1.87366, exponent: -0.00452}
