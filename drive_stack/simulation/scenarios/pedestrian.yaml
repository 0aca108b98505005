# Away from any crosswalk, one person keeps to the pavement. Another walks along it, then turns into the car's way.
map: avenue
start: {x: 151.75, y: 18.0, yaw: 1.571, speed: 11}
goal: {targets: [{region: [[150, 100], [153.5, 100], [153.5, 108], [150, 108]]}]}
time_limit: 30

agents:
  stroller: {kind: pedestrian, path: [[154.6, 42], [154.6, 20]], speed: 1.2}
  jaywalker: {kind: pedestrian, path: [[154.8, 70], [154.8, 73], [154.3, 74], [153.3, 74.5], [144, 75]], speed: 1.4}
