# A simreal_ros calibration. Start a run from it with `simreal run --calibration FILE`.
# The figures at the top summarise `model`; low and high bound 95% intervals.
format: 1
rig: lab_paddle
pushes: 15
friction: {mean: 0.3530265574289046, low: 0.3041859059154812, high: 0.40970915425888205,
  at_speed: 1.8569981717283564, effective: true}
speed_dependence: {mean: 0.005364037758669178, low: -0.054687171859455104, high: 0.06541524737679347}
gain: null
arm_gain: null
scatter: {mean: 0.012887881111437616, low: 0.002642462052206556, high: 0.03214949385993908}
sensor_noise: {mean: 0.003976478433543468, low: 0.0, high: 0.014142135623730952}
wear: {mean: 0.0, low: -1.959999999999978e-07, high: 1.959999999999978e-07}
inseparable:
- [friction, gain]
- [scatter, sensor_noise]
outliers: []
changes: []
model:
  reach:
    speed: 1.8569981717283564
    coefficients: [-1.041211991369094, 0.005364037758669178, -0.0017422952321877998]
    covariance:
    - [0.0028763117087296803, 0.0, 0.0]
    - [0.0, 0.00046780551491114764, 0.0]
    - [0.0, 0.0, 0.00042647765340217886]
    scatter: 0.012887881111437616
    sensor_noise: 0.003976478433543468
    dof: 4.0
    scatter_range: [0.002642462052206556, 0.03214949385993908]
    sensor_noise_range: [0.0, 0.014142135623730952]
    wear: 0.0
    wear_sd: 9.999999999999888e-08
    pooled: true
