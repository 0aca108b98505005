# The light turns amber as the car comes up. It waits through red while traffic crosses, and goes on at green.
map: avenue
start: {x: -92.0, y: -5.25, yaw: 0.0, speed: 13.5}
goal: {targets: [{region: [[50, -7], [60, -7], [60, 0], [50, 0]]}]}
time_limit: 45

lights:
  1: {phases: [[green, 2], [amber, 3], [red, 12], [green, 60]]}
  2: {phases: [[red, 6], [green, 7], [amber, 3], [red, 61]]}
agents:
  northbound: {kind: car, lanes: [211, 211221, 221], skip: 103, speed: 10, when: {time: 6.5}}
  southbound: {kind: truck, lanes: [223, 223213, 213], skip: 10, speed: 10}
