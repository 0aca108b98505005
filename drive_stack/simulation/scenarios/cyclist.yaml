# The car follows a cyclist until an oncoming car has gone by, and then passes.
map: town
start: {x: 14.0, y: -1.75, yaw: 0.0, speed: 6}
goal: {targets: [{region: [[88, -3.5], [96, -3.5], [96, 0], [88, 0]]}]}
time_limit: 45

agents:
  cyclist: {kind: bicycle, path: [[30, -2.6], [130, -2.6]], speed: 2.5}
  oncoming car: {kind: car, lanes: [302, 1310, 101], skip: 35, speed: 9}
