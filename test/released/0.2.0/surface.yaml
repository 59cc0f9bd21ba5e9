# The public interface of 0.2.0, as that release itself showed it. Nothing is ever taken out.

# A switch takes no value, and an option takes one.
commands:
  simreal:
    switches: [--version, --help, -h]
  simreal run:
    switches: [--frozen, --explore, --gui, --markers, --json, --help, -h]
    options: [--backend, --trials, --seed, --tracker, --localiser, --port, --camera, --policy,
      --practice, --min-chance, --gate, --rig, --set, --calibration, --out, --namespace, --rate,
      --domain]
    repeatable: [--set]
    choices:
      --backend: [builtin, gazebo, hardware, ros2_control, emulator]
      --tracker: [aruco, learned, manual, external]
  simreal replay:
    switches: [--markers, --json, --help, -h]
    options: [--trials, --rig, --set, --calibration, --out, --namespace, --rate, --domain]
    repeatable: [--set]
  simreal calibrate:
    switches: [--json, --help, -h]
    options: [--rig, --namespace, --out]
  simreal diagnose:
    switches: [--json, --help, -h]
    options: [--rig, --namespace]
  simreal train:
    switches: [--json, --help, -h]
    options: [--rig, --namespace, --policy, --out]
    required: [--policy]
    choices:
      --policy: [sim_only, randomized, real_only, averaging, calibrated, calibrated_randomized,
        adr, cotrained, finetuned, world_model, imitation, two_push]
  simreal study:
    switches: [--json, --help, -h]
    options: [--rig, --set, --methods, --worlds, --real-trials, --sweep, --targets, --repeats,
      --seed, --out, --scheduler]
    repeatable: [--set, --sweep]
  simreal compare:
    switches: [--json, --help, -h]
    options: [--rig, --namespace, --set, --practice, --trials, --seed]
    repeatable: [--set]
  simreal gate:
    switches: [--json, --help, -h]
    options: [--rig, --namespace, --require]
  simreal regress:
    switches: [--help, -h]
  simreal regress add:
    switches: [--json, --help, -h]
    options: [--rig, --namespace, --cases]
  simreal regress run:
    switches: [--json, --help, -h]
    options: [--cases, --policy, --calibration, --backend, --rig, --junit, --scheduler]
    choices:
      --backend: [builtin, gazebo]
  simreal report:
    switches: [--json, --help, -h]
    options: [--rig, --namespace, --require, --out]
  simreal fleet:
    switches: [--json, --help, -h]
    options: [--rig, --out, --scheduler]
  simreal rig:
    switches: [--json, --help, -h]
  simreal doctor:
    switches: [--json, --help, -h]
    options: [--rig, --set, --port, --camera, --tracker, --namespace]
    repeatable: [--set]
    choices:
      --tracker: [aruco, learned, manual, external]
  simreal markers:
    switches: [--json, --help, -h]
    options: [--rig, --set, --paper, --out]
    repeatable: [--set]
    choices:
      --paper: [a4, letter]
  simreal track:
    switches: [--json, --help, -h]
    options: [--rig, --set, --dictionary, --camera-info, --slow-motion, --out]
    repeatable: [--set]
  simreal excite:
    switches: [--json, --help, -h]
    options: [--backend, --rig, --set, --port, --log, --out, --namespace]
    repeatable: [--set]
    choices:
      --backend: [hardware, ros2_control, emulator]
  simreal export:
    switches: [--json, --help, -h]
    options: [--box, --floor, --out, --ranges]
  simreal vision:
    switches: [--help, -h]
  simreal vision train:
    switches: [--plain, --json, --help, -h]
    options: [--rig, --set, --steps, --seed, --out]
    repeatable: [--set]
  simreal twin:
    switches: [--json, --help, -h]
    options: [--rig, --set, --calibration, --camera-info, --out]
    repeatable: [--set]

# Besides teleop, which is among the nodes.
policies: [sim_only, randomized, real_only, averaging, calibrated, calibrated_randomized,
  adr, cotrained, finetuned, world_model, imitation, two_push]

# One run, with the keys of its JSON and its files. `a.b` is a nested key, and `a[].b` a key of
# the items of a list.
run:
  command: run --gate 0.95 --practice 0 --trials 3 --seed 3 --set world.friction=0.08
    --set lane.length=2.5
  status: 1
  keys: [trials, successes, friction, estimate.pushes, estimate.friction.mean, estimate.friction.low,
    estimate.friction.high, estimate.friction.at_speed, estimate.friction.effective, estimate.speed_dependence.mean,
    estimate.speed_dependence.low, estimate.speed_dependence.high, estimate.gain.mean, estimate.gain.low,
    estimate.gain.high, estimate.gain.at_speed, estimate.gain.exponent, estimate.arm_gain.mean,
    estimate.arm_gain.low, estimate.arm_gain.high, estimate.arm_gain.at_speed, estimate.arm_gain.exponent,
    estimate.scatter.mean, estimate.scatter.low, estimate.scatter.high, estimate.sensor_noise.mean,
    estimate.sensor_noise.low, estimate.sensor_noise.high, estimate.wear.mean, estimate.wear.low,
    estimate.wear.high, estimate.inseparable, estimate.outliers, estimate.changes, expected_success,
    seed, bag, calibration, plot, policy, report, gate.verdict, gate.require, gate.trials,
    gate.successes, gate.low, gate.high, gate.more_trials, gate.more_if_all_hit, gate.unmeasured,
    gate.learning, 'pushes[].trial', 'pushes[].outcome', 'pushes[].target', 'pushes[].speed',
    'pushes[].launch_speed', 'pushes[].tip_speed', 'pushes[].distance', 'pushes[].sideways',
    'pushes[].projected', 'pushes[].success', 'pushes[].step', 'pushes[].start', 'pushes[].final',
    'pushes[].chance', 'pushes[].frozen']
  files: [bag, calibration.yaml, policy.yaml, report.html, run.png]

# The other commands, each with its exit status if that is not 0. `rows` has names that a study knows.
json:
- command: replay frames.csv --out replayed
  keys: [trials, successes, friction, estimate.pushes, estimate.friction.mean, estimate.friction.low,
    estimate.friction.high, estimate.friction.at_speed, estimate.friction.effective, estimate.speed_dependence.mean,
    estimate.speed_dependence.low, estimate.speed_dependence.high, estimate.gain, estimate.arm_gain,
    estimate.scatter.mean, estimate.scatter.low, estimate.scatter.high, estimate.sensor_noise.mean,
    estimate.sensor_noise.low, estimate.sensor_noise.high, estimate.wear.mean, estimate.wear.low,
    estimate.wear.high, estimate.inseparable, estimate.outliers, estimate.changes, expected_success,
    seed, bag, calibration, plot, policy, report, gate, 'pushes[].trial', 'pushes[].outcome',
    'pushes[].target', 'pushes[].speed', 'pushes[].launch_speed', 'pushes[].tip_speed', 'pushes[].distance',
    'pushes[].sideways', 'pushes[].projected', 'pushes[].success', 'pushes[].step', 'pushes[].start',
    'pushes[].final', 'pushes[].chance', 'pushes[].frozen']
- command: calibrate run --out saved.yaml
  keys: [pushes, friction.mean, friction.low, friction.high, friction.at_speed, friction.effective,
    speed_dependence.mean, speed_dependence.low, speed_dependence.high, gain.mean, gain.low,
    gain.high, gain.at_speed, gain.exponent, arm_gain.mean, arm_gain.low, arm_gain.high, arm_gain.at_speed,
    arm_gain.exponent, scatter.mean, scatter.low, scatter.high, sensor_noise.mean, sensor_noise.low,
    sensor_noise.high, wear.mean, wear.low, wear.high, inseparable, outliers, changes, notes]
- command: diagnose left.csv
  keys: [pushes, simulated, real, calibrated, 'gaps[].kind', 'gaps[].share', 'gaps[].size',
    'gaps[].remaining', 'gaps[].evidence', 'gaps[].next', 'ambiguous[].between', 'ambiguous[].measure',
    notes]
- command: train run --policy calibrated --out trained.yaml
  keys: [method, pushes, used, policy, notes]
- command: study --methods best_one_push,imitation_unfiltered --worlds all --real-trials 1
    --targets 2 --repeats 2 --out worlds
  keys: ['rows[].method', 'rows[].world', 'rows[].real_trials', 'rows[].success', 'rows[].low',
    'rows[].high', 'rows[].chance', 'rows[].trials', table, plot]
  rows:
    world: [reference, slick, grippy, weak_arm, viscous, glitches, rough_patch, as_believed]
    method: [best_one_push, imitation_unfiltered]
- command: study --methods randomized,imitation --sweep width=1 --sweep wobble=0.01 --sweep
    blunders=0.1 --sweep world.friction=0.3 --sweep data.glitch_rate=0 --real-trials 1 --targets
    2 --repeats 2 --out swept
  keys: ['rows[].method', 'rows[].width', 'rows[].wobble', 'rows[].blunders', 'rows[].world.friction',
    'rows[].data.glitch_rate', 'rows[].real_trials', 'rows[].success', 'rows[].low', 'rows[].high',
    'rows[].chance', 'rows[].trials', table, plot]
- command: gate run
  status: 3
  keys: [verdict, require, trials, successes, low, high, more_trials, more_if_all_hit, unmeasured,
    learning, simulated, notes]
- command: compare sim_only averaging calibrated --practice 2 --trials 5
  status: 3
  keys: [verdict, winner, more_trials, 'entries[].name', 'entries[].trials', 'entries[].successes',
    'entries[].success', 'entries[].low', 'entries[].high', 'entries[].learning', 'entries[].believed',
    'entries[].calibrated', ranking.believed.rank_violation, ranking.believed.correlation,
    ranking.calibrated.rank_violation, ranking.calibrated.correlation, stand_in]
- command: regress add missed.csv --cases added
  keys: [added, 'cases[].file', 'cases[].target', 'cases[].cause', 'cases[].new']
- command: regress run --cases cases --policy policy.yaml
  status: 1
  keys: [passed, failed, 'cases[].name', 'cases[].cause', 'cases[].passed', 'cases[].detail',
    junit]
- command: report run --out page.html
  keys: [report, notes]
- command: fleet left.csv right.csv --out pooled.yaml
  keys: [rig, friction.mean, friction.low, friction.high, spread, unlike, 'robots[].name',
    'robots[].pushes', 'robots[].mean', 'robots[].low', 'robots[].high', 'robots[].unlike',
    notes, calibration]
- command: export run world.xml
  keys: [format, rig, friction.mean, friction.low, friction.high, friction.at_speed, friction.exponent,
    friction.effective, gain.mean, gain.low, gain.high, gain.at_speed, gain.exponent, model,
    ranges, notes]
- command: excite --log sweeps.csv --out fitted
  keys: [joints.joint.delay, joints.joint.lag, joints.joint.speed_limit, joints.joint.backlash,
    joints.joint.residual, joints.joint.runs, joints.joint.error, joints.joint.physical_error,
    joints.joint.naive_error, actuator]
- command: rig gym
  keys: [format, name, arm.urdf, arm.tip, arm.contact_pose.carriage, arm.contact_pose.swing,
    arm.swing.swing, arm.follow_through, lane.origin, lane.heading, lane.length, lane.width,
    box.size, box.mass, targets.min, targets.max, targets.tolerance, speeds.min, speeds.max,
    belief.friction, world.friction, world.friction_scatter, world.sensor_noise]
- command: rig paddle
  keys: [format, name, arm.urdf, arm.tip, arm.contact_pose.swing, arm.swing.swing, arm.lag,
    lane.origin, lane.heading, lane.length, lane.width, box.size, box.mass, targets.min, targets.max,
    targets.tolerance, speeds.min, speeds.max, belief.friction, hardware.protocol, hardware.baud,
    hardware.rate, hardware.servos.swing.id, hardware.servos.swing.zero, world.friction, world.friction_scatter,
    world.frame_rate, world.servo_lag, world.backlash, world.rest.swing]
- command: rig so101
  keys: [format, name, arm.urdf, arm.tip, arm.contact_pose.shoulder_lift, arm.contact_pose.elbow_flex,
    arm.contact_pose.wrist_flex, arm.swing.shoulder_pan, arm.lag, lane.origin, lane.heading,
    lane.length, lane.width, box.size, box.mass, targets.min, targets.max, targets.tolerance,
    speeds.min, speeds.max, belief.friction, hardware.protocol, hardware.baud, hardware.rate,
    hardware.lerobot, hardware.via.shoulder_lift, hardware.via.elbow_flex, hardware.via.wrist_flex,
    world.friction, world.friction_scatter, world.frame_rate, world.image_size, world.servo_lag,
    world.backlash, world.rest.shoulder_lift, world.rest.elbow_flex, world.rest.wrist_flex]
- command: doctor
  keys: [ok, 'checks[].check', 'checks[].status', 'checks[].detail', 'checks[].fix']
- command: markers --rig paddle
  keys: [pdf]
- command: track bench.png
  keys: ['markers[].id', 'markers[].corners']
- command: track slide.avi --rig so101
  keys: [frames, seen, 'slides[].trial', 'slides[].speed', 'slides[].distance', table, picture]
- command: vision train --rig paddle --steps 1 --plain --out trained.npz
  keys: [localiser, error_before, seconds, error, found, false_claims]
- command: twin bench.png --rig paddle
  keys: [lane.length, lane.width, box, camera, rig, world, picture, notes]
- command: calibrate nothing.csv
  status: 2
  keys: [error]

# The keys in that run's messages, by topic, and in its files.
records:
  strike: [trial, target, speed, duration, declined, wait, step, start, final, chance, frozen,
    aside]
  push: [trial, outcome, target, speed, launch_speed, tip_speed, distance, sideways, success,
    projected, delay, step, start, final, chance, frozen]
  calibration: [format, rig, pushes, friction.mean, friction.low, friction.high, friction.at_speed,
    friction.effective, speed_dependence.mean, speed_dependence.low, speed_dependence.high,
    scatter.mean, scatter.low, scatter.high, sensor_noise.mean, sensor_noise.low, sensor_noise.high,
    wear.mean, wear.low, wear.high, inseparable, outliers, changes, model.reach.speed, model.reach.coefficients,
    model.reach.covariance, model.reach.scatter, model.reach.sensor_noise, model.reach.dof,
    model.reach.scatter_range, model.reach.sensor_noise_range, model.reach.wear, model.reach.wear_sd,
    next_push, expected_success, explore, trial, gain.mean, gain.low, gain.high, gain.at_speed,
    gain.exponent, arm_gain.mean, arm_gain.low, arm_gain.high, arm_gain.at_speed, arm_gain.exponent,
    model.floor.speed, model.floor.coefficients, model.floor.covariance, model.floor.scatter,
    model.floor.sensor_noise, model.floor.dof, model.floor.scatter_range, model.floor.sensor_noise_range,
    model.floor.wear, model.floor.wear_sd, model.launch.speed, model.launch.coefficients,
    model.launch.covariance, model.launch.scatter, model.launch.sensor_noise, model.launch.dof,
    model.launch.scatter_range, model.launch.sensor_noise_range, model.launch.wear, model.launch.wear_sd,
    model.arm.speed, model.arm.coefficients, model.arm.covariance, model.arm.scatter, model.arm.sensor_noise,
    model.arm.dof, model.arm.scatter_range, model.arm.sensor_noise_range, model.arm.wear,
    model.arm.wear_sd]
  reset: [trial, step, start, aside]
  ready: [trial, step, start, aside]
  run: [format, version, backend, seed, rig, urdf, start, policy, trained, gate]
  world: [friction, friction_scatter, drag, gain, gain_drop, sensor_noise, sensor_scale, glitch_rate,
    latency, patch, jitter, frame_rate, image_size, image_noise, exposure, light, distractors,
    servo_lag, backlash, operator, rest]
  calibration.yaml: [format, rig, pushes, friction.mean, friction.low, friction.high, friction.at_speed,
    friction.effective, speed_dependence.mean, speed_dependence.low, speed_dependence.high,
    gain.mean, gain.low, gain.high, gain.at_speed, gain.exponent, arm_gain.mean, arm_gain.low,
    arm_gain.high, arm_gain.at_speed, arm_gain.exponent, scatter.mean, scatter.low, scatter.high,
    sensor_noise.mean, sensor_noise.low, sensor_noise.high, wear.mean, wear.low, wear.high,
    inseparable, outliers, changes, model.reach.speed, model.reach.coefficients, model.reach.covariance,
    model.reach.scatter, model.reach.sensor_noise, model.reach.dof, model.reach.scatter_range,
    model.reach.sensor_noise_range, model.reach.wear, model.reach.wear_sd, model.floor.speed,
    model.floor.coefficients, model.floor.covariance, model.floor.scatter, model.floor.sensor_noise,
    model.floor.dof, model.floor.scatter_range, model.floor.sensor_noise_range, model.floor.wear,
    model.floor.wear_sd, model.launch.speed, model.launch.coefficients, model.launch.covariance,
    model.launch.scatter, model.launch.sensor_noise, model.launch.dof, model.launch.scatter_range,
    model.launch.sensor_noise_range, model.launch.wear, model.launch.wear_sd, model.arm.speed,
    model.arm.coefficients, model.arm.covariance, model.arm.scatter, model.arm.sensor_noise,
    model.arm.dof, model.arm.scatter_range, model.arm.sensor_noise_range, model.arm.wear,
    model.arm.wear_sd]
  policy.yaml: [format, method, rig, weights, lessons, calibration]

# With their defaults.
launch_arguments:
  backend: builtin
  rig: gym
  set: ''
  trials: ''
  seed: ''
  calibration: ''
  source: ''
  tracker: ''
  localiser: localiser.npz
  port: ''
  camera: ''
  policy: calibrated
  practice: ''
  frozen: 'false'
  min_chance: '0'
  gate: ''
  explore: 'false'
  record: 'true'
  out: ''
  namespace: ''
  robots: ''
  rviz: 'false'
  gui: 'false'
  rate: ''

# For `ros2 run`.
executables: [calibrator, console, driver, emulator, exciter, meter, player, policy, recorder,
  simreal, simulator, tape, tracker, trials, view]

# All are reliable.
topics:
  /clock: {type: rosgraph_msgs/msg/Clock}
  /diagnostics: {type: diagnostic_msgs/msg/DiagnosticArray}
  arm/state: {type: std_msgs/msg/String, latched: true}
  box/confidence: {type: std_msgs/msg/Float64}
  box/pose: {type: geometry_msgs/msg/PoseStamped}
  calibration: {type: diagnostic_msgs/msg/DiagnosticArray, latched: true}
  camera/camera_info: {type: sensor_msgs/msg/CameraInfo}
  camera/image_raw: {type: sensor_msgs/msg/Image}
  executed: {type: diagnostic_msgs/msg/DiagnosticArray}
  friction: {type: std_msgs/msg/Float64, latched: true}
  joint_states: {type: sensor_msgs/msg/JointState}
  joint_trajectory: {type: trajectory_msgs/msg/JointTrajectory}
  joint_trajectory_controller/joint_trajectory: {type: trajectory_msgs/msg/JointTrajectory}
  markers: {type: visualization_msgs/msg/MarkerArray, latched: true}
  prompt: {type: std_msgs/msg/String, latched: true}
  push: {type: diagnostic_msgs/msg/DiagnosticArray, latched: true}
  reading: {type: std_msgs/msg/String}
  ready: {type: diagnostic_msgs/msg/DiagnosticArray, latched: true}
  recorded: {type: diagnostic_msgs/msg/DiagnosticArray, latched: true}
  reset: {type: diagnostic_msgs/msg/DiagnosticArray, latched: true}
  run: {type: std_msgs/msg/String, latched: true}
  strike: {type: diagnostic_msgs/msg/DiagnosticArray}
  target: {type: geometry_msgs/msg/PointStamped}
  world: {type: std_msgs/msg/String, latched: true}
  world/mishap: {type: std_msgs/msg/String}

services:
  arm/clear: {type: std_srvs/srv/Trigger}
  arm/go: {type: std_srvs/srv/Trigger}
  arm/park: {type: std_srvs/srv/Trigger}
  arm/release: {type: std_srvs/srv/Trigger}
  arm/stop: {type: std_srvs/srv/Trigger}

parameters_of_every_node:
  rig: {type: string, default: gym}
  set: {type: string_array, default: ['']}
  use_sim_time: {type: bool, default: false}
  peers: {type: string_array, default: ['']}
  peer_timeout: {type: integer, default: 10, range: [2, 86400]}
  supervisor: {type: integer, default: 0, range: [0, 2147483648]}

# Each is started alone, with no parameters but `started_with`. An entry with `node` is that node
# in another mode. blank.npz is a localiser whose weights are all zero.
nodes:
  emulator:
    started_with:
      rig: paddle
      set: "['hardware.port={folder}/port']"
    publishes: [/diagnostics, camera/camera_info, camera/image_raw, reading, world]
    subscribes: [arm/state, executed, reset, world/mishap]
    parameters:
      seed: {type: integer, default: 0, range: [0, 9223372036854775807]}
      camera: {type: bool, default: true}
  trials:
    publishes: [/diagnostics, reset, run, target]
    subscribes: [calibration, push, recorded]
    parameters:
      backend: {type: string, default: builtin}
      seed: {type: integer, default: 0, range: [0, 9223372036854775807]}
      calibration: {type: string, default: ''}
      policy: {type: string, default: ''}
      gate: {type: double, default: 0.0, range: [0.0, 1.0]}
      trials: {type: integer, default: 30, range: [0, 1000000000]}
      verdict_as_status: {type: bool, default: true}
  player:
    started_with: {source: frames.csv}
    publishes: [/diagnostics, box/pose, run, strike]
    subscribes: [calibration, push, recorded]
    parameters:
      backend: {type: string, default: builtin}
      seed: {type: integer, default: 0, range: [0, 9223372036854775807]}
      calibration: {type: string, default: ''}
      policy: {type: string, default: ''}
      gate: {type: double, default: 0.0, range: [0.0, 1.0]}
      source: {type: string}
      trials: {type: integer, default: 0, range: [0, 1000000000]}
      rate: {type: double, default: 1.0, range: [0.0, 1000.0]}
  policy:
    publishes: [/diagnostics, joint_trajectory, strike]
    subscribes: [calibration, friction, push, ready, target]
    parameters:
      policy: {type: string, default: calibrated}
      practice: {type: integer, default: 0, range: [0, 1000000000]}
      frozen: {type: bool, default: false}
      explore: {type: bool, default: false}
      min_chance: {type: double, default: 0.0, range: [0.0, 1.0]}
      seed: {type: integer, default: 0, range: [0, 9223372036854775807]}
      save: {type: string, default: ''}
      folder: {type: string, default: .}
  tracker:
    publishes: [/diagnostics, box/pose, prompt]
    subscribes: [camera/camera_info, camera/image_raw]
    parameters:
      localiser: {type: string, default: ''}
  tape:
    publishes: [/diagnostics, prompt, push]
    subscribes: [executed, joint_states, reading, strike]
    parameters:
      teleop: {type: bool, default: false}
  view:
    publishes: [/diagnostics, markers]
    subscribes: [box/pose, calibration, push, strike]
    parameters: {}
  exciter:
    publishes: [/diagnostics, joint_trajectory, reset]
    subscribes: [executed, ready]
    parameters: {}
  console:
    publishes: [reading, /diagnostics]
    subscribes: [arm/state, prompt]
    parameters:
      keyboard: {type: string, default: /dev/tty}
  simulator:
    publishes: [/diagnostics, box/pose, joint_states, ready, world]
    subscribes: [joint_trajectory, reset]
    parameters:
      backend: {type: string, default: builtin}
      seed: {type: integer, default: 0, range: [0, 9223372036854775807]}
      gui: {type: bool, default: false}
      camera: {type: bool, default: false}
      box_marker: {type: bool, default: true}
      rate: {type: double, default: 1.0, range: [0.0, 1000.0]}
  meter:
    publishes: [/diagnostics, push]
    subscribes: [box/pose, executed, joint_states, strike]
    parameters:
      unannounced: {type: bool, default: true}
      confirmed: {type: bool, default: false}
  calibrator:
    publishes: [calibration, friction, /diagnostics]
    subscribes: [push]
    parameters:
      calibration: {type: string, default: ''}
  recorder:
    publishes: [/diagnostics, recorded]
    subscribes: [/diagnostics, arm/state, box/pose, calibration, executed, friction, joint_states,
      joint_trajectory, prompt, push, ready, reset, run, strike, target, world]
    parameters:
      out: {type: string, default: ''}
  teleop:
    node: policy
    started_with: {policy: teleop}
    publishes: [/diagnostics, joint_trajectory, prompt, strike]
    subscribes: [calibration, friction, push, reading, ready, target]
  learned:
    node: tracker
    started_with: {rig: paddle, localiser: blank.npz}
    publishes: [/diagnostics, box/confidence, box/pose, prompt]
    subscribes: [camera/camera_info, camera/image_raw]
  clocked:
    node: simulator
    started_with: {use_sim_time: 'true'}
    publishes: [/clock, box/pose, joint_states, ready, world, /diagnostics]
    subscribes: [/clock, joint_trajectory, reset]
  controlled:
    node: driver
    started_with:
      ros2_control: 'true'
      peers: "['awaited']"
    publishes: [arm/state, executed, joint_trajectory_controller/joint_trajectory, prompt,
      ready, /diagnostics]
    subscribes: [box/pose, joint_states, joint_trajectory, reset, /diagnostics]
    serves: [arm/clear, arm/go, arm/park, arm/release, arm/stop]
  driver:
    started_with:
      rig: paddle
      set: "['hardware.port={folder}/port']"
    publishes: [/diagnostics, arm/state, executed, joint_states, prompt, ready]
    subscribes: [box/pose, joint_trajectory, reset]
    serves: [arm/clear, arm/go, arm/park, arm/release, arm/stop]
    parameters:
      ros2_control: {type: bool, default: false}
      watch_box: {type: bool, default: true}

# Names are within simreal_ros.
python:
  names: [Advice, Calibrator, Estimate, InputError, Interval, Rig, __version__]
  arguments:
    Rig.load: [rig, overrides=()]
    Calibrator: [rig, start=None]
    Calibrator.observe: [speed, distance, launch_speed=None, left_lane=False]
    Calibrator.next_push: []
    Calibrator.advice: []
    Calibrator.estimate: []
    Estimate.gain_at: [speed]
    Estimate.speed_for: [distance]
    Estimate.predict: [speed]
    Estimate.save: [path]
    Estimate.load: [path]
    envs.PushEnv: [rig='gym', calibration=None, pushes=1]
    envs.PushVectorEnv: [num_envs=1, rig='gym', calibration=None, pushes=1]
  attributes:
    Rig: [name, arm.tip, arm.contact_pose, arm.swing, arm.follow_through, arm.lag, lane.origin,
      lane.length, lane.width, lane.heading, box.size, box.mass, targets.min, targets.max,
      targets.tolerance, speeds.min, speeds.max, belief.friction, belief.scatter, belief.sensor_noise,
      tracking.moved, tracking.still, tracking.settle, hardware.protocol, hardware.port, hardware.baud,
      hardware.rate, hardware.servos, hardware.lerobot, hardware.controller, hardware.via,
      hardware.placement, hardware.confirm, hardware.max_temperature, camera.device, camera.info,
      camera.width, camera.height, camera.fps, markers.dictionary, markers.box_size, markers.cut_line,
      scene.floor, scene.box_colour, scene.camera_pose, scene.field_of_view]
    Estimate: [friction, gain, effective, pushes, outliers, changes, inseparable]
    Interval: [mean, low, high]
    Advice: [speed, success, gain, explore]
  environment: simreal_ros.envs:SimrealPush-v0
