format: 1
joints:
  swing: {delay: 0.0, lag: 0.03444026683760949, backlash: 0.0}
