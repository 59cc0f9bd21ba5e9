# What c380ef3 offered beyond 0.2.0, in the form of that release's surface.yaml, as it showed it
# itself. Nothing is ever taken out.

commands:
  simreal align:
    switches: [--json, --help, -h]
    options: [--backend, --rig, --set, --port, --namespace, --urdf, --pose, --slide, --out,
      --touches, --repeat, --countdown, --seed]
    repeatable: [--set, --repeat]
    choices:
      --backend: [hardware, ros2_control, emulator, mujoco]
      --slide: [left, right, away, tool]
  simreal calibrate:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal compare:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal diagnose:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal doctor:
    options: [--backend]
    choices:
      --backend: [builtin, mujoco, gazebo, hardware, ros2_control, emulator]
  simreal excite:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal export:
    switches: [--no-check]
    options: [--namespace, --topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal fleet:
    options: [--namespace, --topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal gate:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal identify:
    switches: [--json, --help, -h]
    options: [--engine, --match, --namespace, --topic, --frame, --column, --fit, --seed, --out,
      --scheduler]
    repeatable: [--match, --topic, --frame, --column, --fit]
    choices:
      --engine: [mujoco, gazebo]
  simreal regress add:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal regress run:
    choices:
      --backend: [mujoco]
  simreal replay:
    options: [--peer-timeout]
  simreal report:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
  simreal rig:
    options: [--picture]
  simreal run:
    switches: [--dashboard, --use-sim-time]
    options: [--model, --reset, --resume, --dashboard-address, --peer-timeout]
    choices:
      --backend: [mujoco]
      --reset: [hand, arm]
  simreal table:
    switches: [--frames, --json, --help, -h]
    options: [--rig, --namespace, --topic, --frame, --column, --out]
    repeatable: [--topic, --frame, --column]
  simreal track:
    options: [--readout, --sheet-scale]
  simreal train:
    options: [--topic, --frame, --column]
    repeatable: [--topic, --frame, --column]
    choices:
      --policy: [correcting]
  simreal validate:
    switches: [--json, --help, -h]
    options: [--engine, --match, --namespace, --topic, --frame, --column]
    repeatable: [--match, --topic, --frame, --column]
    choices:
      --engine: [mujoco, gazebo]

policies: [correcting]

run:
  keys: [estimate.direction, method, turn_lane, gate.rig, gate.tolerance, gate.width, gate.range,
    gate.out_of_range, gate.untargeted, gate.change, unattended, next, 'pushes[].yaw', 'pushes[].target_y',
    'pushes[].heading', 'pushes[].offset', 'pushes[].direction', 'pushes[].veer', 'pushes[].spin']

records:
  calibration.yaml: [direction, set_up.box_size, set_up.box_mass, set_up.lane_origin, set_up.lane_heading,
    set_up.contact_pose, set_up.joint_zeros, model.tidy.speed, model.tidy.coefficients, model.tidy.covariance,
    model.tidy.scatter, model.tidy.sensor_noise, model.tidy.dof, model.tidy.scatter_range, model.tidy.sensor_noise_range,
    model.tidy.wear, model.tidy.wear_sd]
  policy.yaml: [calibration.format, calibration.rig, calibration.pushes, calibration.friction.mean,
    calibration.friction.low, calibration.friction.high, calibration.friction.at_speed, calibration.friction.effective,
    calibration.speed_dependence.mean, calibration.speed_dependence.low, calibration.speed_dependence.high,
    calibration.gain, calibration.arm_gain, calibration.scatter.mean, calibration.scatter.low,
    calibration.scatter.high, calibration.sensor_noise.mean, calibration.sensor_noise.low, calibration.sensor_noise.high,
    calibration.wear.mean, calibration.wear.low, calibration.wear.high, calibration.direction,
    calibration.inseparable, calibration.outliers, calibration.changes, calibration.set_up.box_size,
    calibration.set_up.box_mass, calibration.set_up.lane_origin, calibration.set_up.lane_heading,
    calibration.set_up.contact_pose, calibration.set_up.joint_zeros, calibration.model.reach.speed,
    calibration.model.reach.coefficients, calibration.model.reach.covariance, calibration.model.reach.scatter,
    calibration.model.reach.sensor_noise, calibration.model.reach.dof, calibration.model.reach.scatter_range,
    calibration.model.reach.sensor_noise_range, calibration.model.reach.wear, calibration.model.reach.wear_sd]
  run: [code, options, follows]
  calibration: [set_up.box_size, set_up.box_mass, set_up.lane_origin, set_up.lane_heading, set_up.contact_pose,
    set_up.joint_zeros, model.tidy.speed, model.tidy.coefficients, model.tidy.covariance, model.tidy.scatter,
    model.tidy.sensor_noise, model.tidy.dof, model.tidy.scatter_range, model.tidy.sensor_noise_range,
    model.tidy.wear, model.tidy.wear_sd]
  world: [stamp_offset, tilt, heading, shift, mass_offset, placement, joint_zeros, supply, tip_friction,
    restitution, model]
  reset: [yaw]
  ready: [yaw]
  strike: [yaw, target_y, heading, offset, corrects]
  push: [yaw, target_y, heading, offset]

launch_arguments: {model: '', reset: hand, resume: '', dashboard: 'false', dashboard_address: 127.0.0.1,
  peer_timeout: '10', use_sim_time: '', params_file: ''}

executables: [dashboard]

topics:
  camera/image_raw/compressed: {type: sensor_msgs/msg/CompressedImage}
  joint_trajectory/began: {type: std_msgs/msg/Header}
  box/goal: {type: geometry_msgs/msg/PoseStamped}
  call: {type: diagnostic_msgs/msg/DiagnosticArray}
  fetch: {type: diagnostic_msgs/msg/DiagnosticArray}

services:
  run/pause: {type: std_srvs/srv/Trigger}
  run/resume: {type: std_srvs/srv/Trigger}

nodes:
  trials:
    serves: [run/pause, run/resume]
    parameters:
      policy_file: {type: string, default: ''}
      policy_sha256: {type: string, default: ''}
  player:
    serves: [run/pause, run/resume]
    parameters:
      policy_file: {type: string, default: ''}
      policy_sha256: {type: string, default: ''}
  tracker:
    subscribes: [camera/image_raw/compressed]
    parameters:
      tracker: {type: string, default: ''}
  console:
    parameters:
      ros2_control: {type: bool, default: false}
  simulator:
    publishes: [joint_trajectory/began]
    parameters:
      reset: {type: string, default: hand}
      corrects: {type: bool, default: false}
  recorder:
    subscribes: [box/goal, call, fetch, joint_trajectory/began]
  learned:
    subscribes: [camera/image_raw/compressed]
  clocked:
    publishes: [joint_trajectory/began]
  driver:
    parameters:
      reset: {type: string, default: hand}
      corrects: {type: bool, default: false}

json:
- command: calibrate run --out saved.yaml
  keys: [direction]
- command: gate run
  keys: [rig, tolerance, width, range, out_of_range, untargeted, change]
- command: export run world.xml
  keys: [check]
- command: excite --log sweeps.csv --out fitted
  keys: [notes]
- command: track slide.avi --rig so101
  keys: [notes]
- command: table run --out table.csv
  keys: [table, rows, notes]
- command: align --rig alignment/rig.yaml --touches alignment/aligned.touches.yaml
  keys: [residual, misses, tip_margin, zeros.shoulder_pan, zeros.shoulder_lift, zeros.elbow_flex,
    zeros.wrist_flex, zeros.wrist_roll, zero_margins.shoulder_pan, zero_margins.shoulder_lift,
    zero_margins.elbow_flex, zero_margins.wrist_flex, zero_margins.wrist_roll, lane.origin,
    lane.heading, unidentified, rig, touches]
- command: validate corrected/paddle.xml paddle.csv
  keys: [engine, trials, error.joints, 'by_trial[].trial', 'by_trial[].joints', 'by_part[].name',
    'by_part[].joints', diverged, notes]
- command: identify paddle.xml paddle.csv --fit delay --fit gain --seed 0 --out identified
  keys: [engine, trials, held_out, before.joints, after.joints, improved, 'parameters[].name',
    'parameters[].start', 'parameters[].mean', 'parameters[].low', 'parameters[].high', 'parameters[].identified',
    changes, delay, notes, model, ranges, plot, report]

python:
  names: [identify, table, validate]
  arguments:
    Calibrator.observe: [sideways=0.0]
    Estimate.predict_sideways: [speed]
    table: [source, rig=None]
    validate: [model, source]
    identify: [model, source]
  keywords:
    table: [frames, namespace, topic, frame, columns]
    validate: [engine, match, namespace, topic, frame, columns, executor]
    identify: [fit, seed, progress, engine, match, namespace, topic, frame, columns, executor]
