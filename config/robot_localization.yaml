# robot_localization's ekf_node, fed with the lidar odometry's twist. Start the odometry with publish_tf:=false.
/**:
  ros__parameters:
    frequency: 30.0
    two_d_mode: false
    publish_tf: true
    odom_frame: odom
    base_link_frame: base_link
    world_frame: odom
    # A scan's estimate is tens of milliseconds old when it comes, so faster sensors have overtaken it.
    smooth_lagged_data: true
    history_length: 1.0

    # The twist, and not the pose: the pose covariance describes one step, not the drift since the start.
    odom0: lidar_odometry/odom
    odom0_config: [false, false, false,  # x, y, z
                   false, false, false,  # roll, pitch, yaw
                   true,  true,  true,   # vx, vy, vz
                   true,  true,  true,   # vroll, vpitch, vyaw
                   false, false, false]  # ax, ay, az
    odom0_differential: false
    odom0_queue_size: 10
