# A truck has broken down in the car's lane. The car lets faster traffic by, and goes round it.
map: avenue
start: {x: -340.0, y: -5.25, yaw: 0.0, speed: 12}
goal: {targets: [{region: [[-190, -7], [-180, -7], [-180, -3.5], [-190, -3.5]]}]}
time_limit: 45

agents:
  broken down: {kind: truck, at: {x: -260.0, y: -5.25, yaw: 0.0}}
  alongside: {kind: car, lanes: [111], skip: 58, speed: 13}
  behind it: {kind: car, lanes: [111], skip: 36, speed: 13}
