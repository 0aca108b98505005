# At a green light the car turns left across two lanes, once there is a gap in the oncoming traffic.
map: avenue
start: {x: -70.0, y: -1.75, yaw: 0.0, speed: 12}
goal: {targets: [{region: [[0, 40], [3.5, 40], [3.5, 48], [0, 48]]}]}
time_limit: 45

lights:
  1: {phases: [[green, 60]]}
  2: {phases: [[red, 60]]}
agents:
  first: {kind: car, lanes: [123, 123113, 113], skip: 50, speed: 12}
  second: {kind: truck, lanes: [124, 124114, 114], skip: 25, speed: 11}
  third: {kind: car, lanes: [133, 133123, 123, 123113, 113], skip: 115, speed: 12}
  beyond the gap: {kind: car, lanes: [134, 134124, 124, 124114, 114], skip: 0, speed: 11}
  waiting at red: {kind: car, at: {x: 1.75, y: -17.0, yaw: 1.571}}
