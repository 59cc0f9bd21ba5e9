# Each range holds 95% of single trials, scatter included: randomise over these, not over
# the narrower interval of the mean. What the recording could not tell has no range.
format: 1
parameters:
  delay: {mean: 0.060097, low: 0.058421, high: 0.061808}
  swing.gain: {mean: 12.042, low: 11.497, high: 12.613}
