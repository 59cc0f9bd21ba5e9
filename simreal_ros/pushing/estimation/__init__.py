"""The calibrator: Bayesian estimation of the friction and the arm's gain from pushes.

Start at ``calibrator``, which takes pushes, and ``estimate``, which is its result.

- How far the box slides: ``curve`` is the model, ``priors`` and ``posterior`` its Bayesian
  regression, and ``regression`` runs that on a stream of pushes with outliers.
- Which way it slides: ``direction`` is the model, and ``line`` its regression.
- A world that does not stay the same: ``changes`` detects steps and follows drift.
- What follows from an estimate: ``experiment_design`` chooses the next push, ``steering`` its line,
  and ``track_record`` corrects the predicted chance of a hit.
- Stored pushes: ``offline`` calibrates on a recording, and ``pooling`` combines many robots.
"""
