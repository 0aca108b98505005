# The car stops at a sign, lets the avenue's traffic go by from both sides, and crosses.
map: avenue
start: {x: 151.75, y: -70.0, yaw: 1.571, speed: 10}
goal: {targets: [{region: [[150, 35], [153.5, 35], [153.5, 43], [150, 43]]}]}
time_limit: 45

agents:
  from the left: {kind: car, lanes: [122, 122132, 132], skip: 0, speed: 12}
  from the right: {kind: car, lanes: [133, 133123, 123], skip: 0, speed: 9}
