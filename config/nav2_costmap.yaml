# Merge this into your Nav2 parameters. The camera has a layer of its own, so that its rays never
# clear what a LiDAR has marked.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: ["obstacle_layer", "vmde_layer", "inflation_layer"]
      vmde_layer:
        plugin: "nav2_costmap_2d::VoxelLayer"
        # The maximum of the layers. 0 would overwrite the LiDAR's marks.
        combination_method: 1
        origin_z: -0.2
        z_resolution: 0.1
        z_voxels: 16
        max_obstacle_height: 1.4
        observation_sources: vmde_marking vmde_clearing
        vmde_marking:
          topic: /vmde/points
          data_type: "PointCloud2"
          marking: true
          clearing: false
          # A floor point that is 10 % too near rises by a tenth of the camera's height.
          # Stay above twice that.
          min_obstacle_height: 0.12
          max_obstacle_height: 1.4
          obstacle_min_range: 0.1
          obstacle_max_range: 3.0
        # Only rays to reliable points clear voxels, and the floor supplies most of them.
        # A mark in front of something unreliable stays until the robot has another view of it.
        vmde_clearing:
          topic: /vmde/points
          data_type: "PointCloud2"
          marking: false
          clearing: true
          min_obstacle_height: -0.2
          max_obstacle_height: 3.0
          raytrace_min_range: 0.1
          raytrace_max_range: 3.5
