# Merge this into your Nav2 parameters; docs/nav2.md says how. The lists are stock Nav2's with the
# camera's entries added.
collision_monitor:
  ros__parameters:
    polygons: ["FootprintApproach", "VmdeApproach"]
    # Stock's polygon waits for six points, which a chair's leg never gives.
    VmdeApproach:
      type: "polygon"
      action_type: "approach"
      footprint_topic: "/local_costmap/published_footprint"
      sources_names: ["vmde"]
      min_points: 1
      time_before_collision: 1.5
      simulation_time_step: 0.1
      visualize: false
      enabled: true
    observation_sources: ["scan", "vmde"]
    vmde:
      type: "scan"
      topic: /vmde/obstacles/scan
      # The robot stops if the newest scan's image is older than this, in seconds.
      source_timeout: 1.0
      enabled: true
