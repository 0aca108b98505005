# A made-up mid-size car, loaded when no params:=FILE is given. Copy it, measure your own vehicle, and remove
# `example`: while that is true the gate engages only in simulation. docs/parameters.md lists every parameter.
/**:
  ros__parameters:
    vehicle:
      example: true
      wheelbase: 2.7        # m, rear axle to front axle
      length: 4.6           # m
      width: 1.85           # m
      rear_overhang: 0.95   # m, rear bumper to rear axle
      steering_ratio: 16.0  # used for a joint named `steering_wheel`; one named `steering` is the road wheel angle
      max_steering_angle: 0.6  # rad at the road wheels
      max_steering_rate: 0.4   # rad/s
      max_speed: 14.0          # m/s
      actuator_delay: 0.08     # s
    # Mounts come from /tf_static. Where TF has none, give them here, in metres from the centre of the rear axle:
    # gnss: {mount: {x: 1.2, y: 0.0, z: 1.5}}
    # The map frame starts at the first good fix, unless the map file or this says where it is:
    # map: {origin: {latitude: 48.137, longitude: 11.575}}
