# From rest through an S-bend without GNSS behind a slow car, left at a junction across oncoming traffic,
# past a crosswalk that someone steps onto, and round a bend to a stop. The junction is at (0, 0).
map: town
start: {x: -160.0, y: -32.31, yaw: 0.0}
goal: {x: 62.0, y: 93.44, yaw: 0.0}
time_limit: 100

gnss_outages:
  - {when: {near: [-112, -32], within: 10}, duration: 10}

agents:
  slow car:
    kind: car
    lanes: [132, 122, 112, 102, 1130, 301]
    skip: 36
    speed: 5.5
    when: {time: 0}
  parked car: {kind: car, at: {x: -140.0, y: -35.3, yaw: 0.0}}
  parked van: {kind: car, at: {x: 4.9, y: 28.0, yaw: 1.571}, size: [5.4, 2.0]}
  oncoming car:
    kind: car
    lanes: [302, 1310, 101, 111, 121, 131]
    skip: 35
    speed: 8
    when: {near: [0, 0], within: 60}
  cyclist:
    kind: bicycle
    path: [[60, 97.9], [26, 97.9]]
    speed: 4
    when: {near: [2, 72], within: 5}
  walker:
    kind: pedestrian
    path: [[5.0, 56.0], [-6.0, 56.0]]
    speed: 1.2
    when: {near: [1.75, 56], within: 27}
