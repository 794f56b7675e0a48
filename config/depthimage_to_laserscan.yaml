# Remap depth:=/vmde/depth/image_reliable and depth_camera_info:=/vmde/depth/camera_info.
# A direction with no reliable pixel becomes NaN, which means unknown, not free.
/**:
  ros__parameters:
    # The camera's frame with x ahead, not its optical frame. The camera must be level.
    output_frame: camera_link
    # Rows around the middle. More of them find more reliable pixels, until they reach the floor.
    scan_height: 20
    range_min: 0.1
    range_max: 10.0
    scan_time: 0.033
