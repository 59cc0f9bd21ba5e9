rosbag2_bagfile_information:
  version: 5
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1798715351047571840
  duration:
    nanoseconds: 17913538796
  message_count: 1756
  topics_with_message_count:
  - topic_metadata:
      name: /box/pose
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 790
  - topic_metadata:
      name: /joint_states
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 790
  - topic_metadata:
      name: /ready
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 6
  - topic_metadata:
      name: /strike
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 6
  - topic_metadata:
      name: /push
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 6
  - topic_metadata:
      name: /calibration
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 7
  - topic_metadata:
      name: /run
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 1
  - topic_metadata:
      name: /world
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 1
  - topic_metadata:
      name: /reset
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 7
  - topic_metadata:
      name: /target
      type: geometry_msgs/msg/PointStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 5
  - topic_metadata:
      name: /joint_trajectory
      type: trajectory_msgs/msg/JointTrajectory
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 6
  - topic_metadata:
      name: /joint_trajectory/began
      type: std_msgs/msg/Header
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 6
  - topic_metadata:
      name: /friction
      type: std_msgs/msg/Float64
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 7
  - topic_metadata:
      name: /box/goal
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 0
  - topic_metadata:
      name: /executed
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 0
  - topic_metadata:
      name: /fetch
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 0
  - topic_metadata:
      name: /call
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 0
  - topic_metadata:
      name: /arm/state
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 0
  - topic_metadata:
      name: /prompt
      type: std_msgs/msg/String
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 0
  - topic_metadata:
      name: /diagnostics
      type: diagnostic_msgs/msg/DiagnosticArray
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 10\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness: 1\n  liveliness_lease_duration:\n
        \   sec: 9223372036\n    nsec: 854775807\n  avoid_ros_namespace_conventions:
        false\n"
    message_count: 118
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - bag_0.mcap
  files:
  - path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798715351047571840
    duration:
      nanoseconds: 17913538796
    message_count: 1756
