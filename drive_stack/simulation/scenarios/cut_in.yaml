# A slower car in the next lane swerves in, a few metres ahead of the car that is about to pass it.
map: avenue
start: {x: -380.0, y: -1.75, yaw: 0.0, speed: 13.5}
goal: {targets: [{region: [[-210, -7], [-200, -7], [-200, 0], [-210, 0]]}]}
time_limit: 30

agents:
  merging car:
    kind: car
    path: [[-342, -5.25], [-310, -5.25], [-306, -4.9], [-302, -4.1], [-298, -2.9], [-294, -2.1], [-290, -1.75], [-110, -1.75]]
    speed: 8.5
  parked truck: {kind: truck, at: {x: -280.0, y: -5.6, yaw: 0.0}}
