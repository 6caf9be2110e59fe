# Settings of the node lidar_odometry and of `mola-lo run --config`.
/**:
  ros__parameters:
    # The frame whose pose is estimated.
    base_frame: base_link
    # The name of the fixed frame that the node publishes in.
    odom_frame: odom
    # Whether the node broadcasts odom_frame -> base_frame.
    publish_tf: true
    # The cloud topic. auto: a bag's evident one; live, `points` or the only one.
    lidar_topic: auto
    # The IMU topic. auto: a bag's evident one; live, `imu` or the only one.
    imu_topic: auto
    # Whether IMU data is used when there is any.
    use_imu: true
    # Threads for registration. auto: two, or one on a single core.
    threads: auto
    # Points nearer to the lidar are dropped, in metres.
    min_range: 0.3
    # Points farther from the lidar are dropped, in metres.
    max_range: 300.0
    # For floor robots: report x, y and yaw only, with height, roll and pitch at zero.
    planar: false
    # A PCD or PLY cloud to localise in. Empty: odometry alone.
    map: ""
    # The name of that cloud's frame.
    map_frame: map

    input:
      # Scans a second in a folder of clouds. auto: by a times file or the names, or else 10.
      scan_rate_hz: auto

    mounts:
      # The lidar in base_frame, in metres and degrees, as text: "0.2 0 0.5 0 0 90". auto: from TF.
      lidar_xyz_rpy_deg: auto
      # The IMU in the frame whose pose is estimated, likewise. auto: from TF.
      imu_xyz_rpy_deg: auto

    node:
      # Broadcast base_frame -> odom_frame, as when base_frame has a parent already.
      invert_tf: false
      # Predict to every IMU sample, on ~/odom_imu_rate and on TF.
      imu_rate_output: false
      # If the lidar counts time from its power-on while ROS is on the wall clock, stamp outputs on the latter.
      shift_uptime_stamps: true
      # Scans that may wait for a busy node. Then the oldest goes.
      queued_scans: 5
      # The most poses in ~/path, which are at least 10 cm apart.
      path_poses: 1000

    mapping:
      # Keep the whole map, to be saved in this PLY or PCD file. Empty: memory stays bounded.
      file: ""
      # The saved map keeps one point per voxel of this size, in metres.
      voxel_size: 0.1

    localization:
      # The first pose in the map, as text: "X,Y,Z,YAW_DEG", or with ROLL,PITCH before YAW.
      initial_pose: ""

    registration:
      # How the odometry pairs a scan with its map: gicp, vgicp or ndt_blend.
      method: ndt_blend
      # GICP and VGICP point covariances: none, plane, min_eig, normalized_min_eig or frobenius.
      regularization: plane
      # VGICP voxels: additive, multiplicative, or additive_weighted (by intensity in the odometry).
      accumulation: additive
      # The solver stops here if it has not converged.
      max_iterations: 30

      ndt_blend:
        # No pairing for a point farther than this from its plane, in metres. auto: follows the cell size.
        distance_threshold: auto
        # How softly planes blend, in metres; 0 is point-to-plane. auto: 0 in register; the odometry chooses.
        temperature: auto
        # Planes whose centroid is this near blend, in metres; never under the cell size. auto: the threshold.
        search_radius: auto
        # Whether a plane's weight fades to zero towards the search radius.
        smooth_cutoff: true
        # No pairing if the planes' weights sum to less.
        min_weight_sum: 0.0
        # Blend up to this iteration, then go on point-to-plane. 0: always blend.
        run_up_to_iteration: 0

      pair:
        # register: keep one point per voxel of this size, in metres. auto: 0.25, less in a small scene. 0: all.
        downsampling: auto
        # register: points in a point's covariance, itself included.
        neighbors: 20
        # register: the cell size of VGICP and NDT-blend, in metres.
        voxel_size: 1.0
        # register: GICP pairs no points farther apart, in metres.
        max_distance: 1.0

    uncertainty:
      # learned: the shipped model. analytic: none. Or the path of a model file.
      model: analytic

    imu:
      # m/s^2 or g. auto: told by the readings' size.
      acceleration_unit: auto
      # rad/s or deg/s. auto: whichever agrees with the lidar's rotation.
      angular_velocity_unit: auto
      # Seconds added to IMU stamps to reach the lidar's clock.
      time_offset: 0.0

    imu_gravity_correction:
      # Level odom and hold roll and pitch. Off, the IMU still predicts and deskews.
      enabled: true
      # Constrain tilt alone. False: a diagonal 6x6 pose prior, for comparison.
      use_rank2_prior: true
      # Widen sigma by the dispersion of the accelerometer's recent directions.
      adaptive_sigma: true
      # The standard deviation of the accelerometer's up axis.
      sigma_deg: 2.0
      # The newest samples averaged into the up axis.
      averaging_samples: 20
      # Older accelerometer samples do not count. 0: no limit.
      max_age_seconds: 2.0
      # Capturing the vertical from the accelerometer waits while dispersion exceeds this. 0: no gate.
      map_origin_max_dispersion_deg: 1.0
      # Seconds that the capture may wait. 0: for ever.
      map_origin_capture_timeout: 3.0

      odometry_attitude:
        # Take the up axis from an external odometry's attitude, not the accelerometer.
        enabled: false
        # Its nav_msgs/Odometry topic. auto: the only one in a bag; `attitude` on the node.
        topic: auto
        # The standard deviation of that up axis.
        sigma_deg: 1.0
        # An older attitude is not used. 0: no limit.
        max_age_seconds: 0.5

      map_gravity:
        # Take the vertical from the filter's gravity, which acceleration does not fool.
        enabled: true
