"""The surroundings of a node's process: its network and its launcher."""

import os
import socket

from drive_stack.core.errors import InputError

LAUNCHER = "DRIVE_STACK_LAUNCHER"  # the process id of the launch that started this node
PRIVATE_DOMAINS = range(215, 233)  # the ids above Linux's ephemeral ports, far from those that vehicles use


def loopback_variables() -> dict[str, str]:
    """The environment that keeps DDS on this machine."""
    if os.environ.get("ROS_DISTRO") == "humble":
        return {"ROS_LOCALHOST_ONLY": "1", "ROS_DISCOVERY_SERVER": ""}
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}


def isolate() -> socket.socket:
    """Put this process and its children on loopback, in a domain of their own for as long as the result is open."""
    for domain in PRIVATE_DOMAINS:
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0drive_stack-domain-{domain}")
        except OSError:
            claim.close()
            continue
        os.environ.update(loopback_variables(), ROS_DOMAIN_ID=str(domain))
        return claim
    raise InputError(f"all {len(PRIVATE_DOMAINS)} private ROS domains are in use by other runs")


def orphaned() -> bool:
    """Whether the launch that started this node has gone. `ros2 launch` leaves its nodes running on SIGTERM."""
    return LAUNCHER in os.environ and not os.path.exists(f"/proc/{os.environ[LAUNCHER]}")
