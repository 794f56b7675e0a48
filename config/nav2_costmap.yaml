# Merge this into your Nav2 parameters; docs/nav2.md says how. The `plugins` lists are stock
# Nav2's with vmde_layer added. The camera has a layer of its own, so that it never clears what a
# LiDAR has marked, and a LiDAR never clears what lies below its plane.
#
# The node has already applied its height band and its range, so the limits here let everything
# pass. Nav2 measures heights in the costmap's frame, and would lose everything up or down a ramp.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: ["voxel_layer", "vmde_layer", "inflation_layer"]
      vmde_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        # The maximum of the layers. 0 would overwrite the LiDAR's marks.
        combination_method: 1
        min_obstacle_height: -1000.0
        max_obstacle_height: 1000.0
        observation_sources: vmde_marking vmde_clearing vmde_near_clearing
        vmde_marking:
          topic: /vmde/obstacles/points
          data_type: "PointCloud2"
          marking: true
          clearing: false
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          obstacle_max_range: 100.0
          # In seconds. After a longer silence the controller stops.
          expected_update_rate: 1.0
        # Never clear with obstacles/scan: its infinite ranges mean unknown, not free.
        vmde_clearing:
          topic: /vmde/obstacles/free
          data_type: "LaserScan"
          marking: false
          clearing: true
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          # After a restart, `free` passes over floor that is too near to be in view.
          raytrace_min_range: 1.0
          raytrace_max_range: 100.0
        vmde_near_clearing:
          topic: /vmde/obstacles/seen_free
          data_type: "LaserScan"
          marking: false
          clearing: true
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          raytrace_max_range: 100.0

global_costmap:
  global_costmap:
    ros__parameters:
      plugins: ["static_layer", "obstacle_layer", "vmde_layer", "inflation_layer"]
      vmde_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        combination_method: 1
        min_obstacle_height: -1000.0
        max_obstacle_height: 1000.0
        observation_sources: vmde_marking vmde_clearing vmde_near_clearing
        vmde_marking:
          topic: /vmde/obstacles/points
          data_type: "PointCloud2"
          marking: true
          clearing: false
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          obstacle_max_range: 100.0
        vmde_clearing:
          topic: /vmde/obstacles/free
          data_type: "LaserScan"
          marking: false
          clearing: true
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          # After a restart, `free` passes over floor that is too near to be in view.
          raytrace_min_range: 1.0
          raytrace_max_range: 100.0
        vmde_near_clearing:
          topic: /vmde/obstacles/seen_free
          data_type: "LaserScan"
          marking: false
          clearing: true
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          raytrace_max_range: 100.0
