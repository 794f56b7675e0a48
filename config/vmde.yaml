# Every parameter at its default. Copy this file, and pass the copy as params_file:=FILE.
/**:
  ros__parameters:
    # A model from `vmde train`, to fuse with the bundled parallax network.
    model: ""

    # A folder with the single-image network's encoder. Unset, it is the one that `vmde fetch`
    # fills. `none` runs without that network.
    encoder: ""

    # The single-image network runs at most this often, in hertz, and less while the view stays the
    # same. 0 is 15 on a GPU. On a CPU it is 2, or 4 while the view changes fast. (0 to 1000)
    single_image_rate: 0.0

    # `cpu`, `cuda` or `cuda:N`; `auto` takes a GPU if there is one.
    device: "auto"

    # On a CPU with AVX2 or Arm's dot products, the networks multiply in 8-bit integers.
    int8: true

    # On a GPU, a frame's kernels are launched as one graph.
    cuda_graphs: true

    # A folder from `vmde export`, to run instead of PyTorch's networks, in ONNX Runtime. It is for
    # a GPU with TensorRT; on a CPU the default is faster.
    onnx: ""

    # CPU threads for PyTorch, of little use with `int8`. `vmde train` takes 2. (1 to 256)
    threads: 1

    # A frame is tracked on one core while the one before it gets its depth on another.
    pipelined: true

    # False runs the single-image network alone.
    use_parallax: true

    # Relative depth error that still counts as right. (0.01 to 0.9)
    tolerance: 0.1

    # The mask keeps pixels that are within `tolerance` with at least this probability. (0.01 to
    # 0.993)
    confidence: 0.9

    # Nearer pixels leave the mask, in metres. (0 to 1000)
    min_range: 0.1

    # Farther pixels leave the mask, in metres. (0 to 1000)
    max_range: 80.0

    # Lower things are driven over, in metres. A drop deeper than this is an obstacle too. (0.01 to
    # 10)
    min_obstacle_height: 0.05

    # Higher things are driven under, in metres above the floor. (0.02 to 20)
    max_obstacle_height: 1.0

    # How far the `obstacles` topics reach, in metres. (0.5 to 100)
    obstacle_range: 3.0

    # The lens above the floor, in metres, as you measured it; it is trusted over the wheels. At 0
    # it comes from `base_footprint` if TF has that frame, or is measured while driving. (0 to 20)
    camera_height: 0.0

    # The cloud takes every n-th row and column. (1 to 64)
    points_stride: 1

    # Images are used at most this often, in hertz; 0 uses all. (0 to 1000)
    max_rate: 0.0

    # A PNG of the camera's shape, white where parts of the robot are in view. They get no depth,
    # and are not tracked or trained on.
    ignore_mask: ""

    # About how many pixels the outputs have. The aspect ratio is kept. (3072 to 1228800)
    working_pixels: 76800

    # `compressed` subscribes to `image/compressed`. (raw, compressed)
    image_transport: "raw"

    # QoS of the subscriptions; `auto` matches each publisher. (auto, reliable, best_effort)
    input_reliability: "auto"

    # `distorted` images are described by CameraInfo's K and D, `rectified` ones by its P. `auto`
    # takes a topic with the word `rect` or `rectified` in its name as rectified. (auto, distorted,
    # rectified)
    image_geometry: "auto"

    # The picture is a corner of the sensor's, and CameraInfo is right though it states no ROI.
    # Otherwise a principal point far toward a corner is taken for another mode's.
    image_cropped: false

    # The optical frame in the odometry's child frame, `[x, y, z, qx, qy, qz, qw]`. Unset, it comes
    # from TF.
    # Give every number a decimal point. This one looks ahead from 0.3 m up:
    # camera_mount: [0.0, 0.0, 0.3, -0.5, 0.5, -0.5, 0.5]

    # Take poses from /tf, in this frame, instead of from the `odom` topic.
    odom_frame: ""

    # The frame that a pose describes when its message does not name one.
    body_frame: "base_link"

    # Seconds to add to an image's stamp to get the odometry's time. `auto` estimates it while
    # running, up to 1.1 s either way.
    time_offset: "auto"

    # The variance of forward speed that the odometry states widens sigma.
    use_odometry_covariance: true

    # Poses are not interpolated across a longer gap, in seconds. (0.001 to 10)
    max_odometry_gap: 0.6

    # Standard deviation of the odometry's steady scale error. Unless a known camera height or a
    # LiDAR bears witness to the scale, it is a floor on sigma / depth. (0 to 1)
    odometry_scale_error: 0.01

    # A 2-D LiDAR on `scan` corrects the wheels' scale. The `scan` launch argument sets it.
    use_scan: false

    # Where learning the lens starts, as `vmde check --save` writes it: log of the focal scale, the
    # principal point's shift x and y in focal lengths, radial term, readout in seconds.
    lens_correction: []

    # Likewise for the mount: a rotation vector in the upright optical frame, in radians.
    mount_correction: []

    # Likewise for the odometry: the true turn over the stated one. (0.6 to 1.4)
    turn_gain: 1.0

    # The node configures and activates itself.
    autostart: true
