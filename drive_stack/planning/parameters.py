"""What a user may set about the planner."""

from dataclasses import dataclass

from drive_stack.core.declaration import parameter


@dataclass(frozen=True)
class PlannerParameters:
    cruise_speed: float = parameter(
        13.9,
        "Speed where there is no limit; a vehicle that is engaged at a higher speed keeps that",
        "m/s",
        gt=0,
        le=70,
    )
    time_gap: float = parameter(1.2, "Time kept to the vehicle ahead", "s", ge=0.3, le=4)
    standstill_gap: float = parameter(2.5, "Distance kept to the vehicle ahead at a standstill", "m", ge=0.5, le=15)
    clearance: float = parameter(0.3, "Least room around vehicles, before their uncertainty is added", "m", ge=0, le=2)
    vulnerable_clearance: float = parameter(0.8, "The same around pedestrians and cyclists", "m", ge=0, le=4)
    comfortable_acceleration: float = parameter(
        2.1, "Acceleration that is exceeded only to escape a collision", "m/s²", gt=0.2, le=10
    )
    comfortable_braking: float = parameter(3.4, "Braking that is exceeded only for safety", "m/s²", gt=0.5, le=10)
    bend_acceleration: float = parameter(2.8, "Lateral acceleration that sets the speed in bends", "m/s²", gt=0.2, le=4)
    route: str = parameter("", "A states.csv that `drive-stack smooth` wrote, to be driven again; it needs no map")
    use_oncoming_lane: bool = parameter(
        False, "Pass in the oncoming lane where the map allows it; only with perception that sees past what is ahead"
    )
