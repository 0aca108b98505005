# People cross the avenue at a crosswalk, from both sides.
map: avenue
start: {x: -190.0, y: -5.25, yaw: 0.0, speed: 13}
goal: {targets: [{region: [[-70, -7], [-60, -7], [-60, 0], [-70, 0]]}]}
time_limit: 45

agents:
  from the right: {kind: pedestrian, path: [[-100.8, -10], [-100.8, 12]], speed: 1.3, when: {near: [-100, -5], within: 55}}
  from the left: {kind: pedestrian, path: [[-99.2, 8], [-99.2, -12]], speed: 1.6, when: {time: 2}}
