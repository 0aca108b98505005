"""Every topic's name, type and quality of service, stated once for both of its ends."""

from typing import NamedTuple

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

RELIABLE = QoSProfile(depth=20)
# Best effort matches either kind of publisher. The depth holds a second of a 200 Hz sensor through a stall.
SAMPLES = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
# A new frame replaces one that is still waiting, so work never queues behind the past.
NEWEST = QoSProfile(depth=1)
NEWEST_SAMPLE = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ALL_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Topic(NamedTuple):
    name: str  # relative, so that a namespace works, unless ROS fixes it
    kind: str
    reader: QoSProfile = RELIABLE
    writer: QoSProfile = RELIABLE


IMU = Topic("imu/data", "sensor_msgs/msg/Imu", SAMPLES)
FIX = Topic("gnss/fix", "sensor_msgs/msg/NavSatFix", SAMPLES)
WHEEL = Topic("wheel/odometry", "nav_msgs/msg/Odometry", SAMPLES)
JOINTS = Topic("joint_states", "sensor_msgs/msg/JointState", SAMPLES)
INITIAL_POSE = Topic("initialpose", "geometry_msgs/msg/PoseWithCovarianceStamped", SAMPLES)
TRACKS = Topic("perception/tracks", "vision_msgs/msg/Detection3DArray", NEWEST_SAMPLE)
SIGNALS = Topic("perception/signals", "vision_msgs/msg/Detection2DArray", SAMPLES)
GOAL_POSE = Topic("goal_pose", "geometry_msgs/msg/PoseStamped")
ROUTE = Topic("route", "nav_msgs/msg/Path")

ODOMETRY = Topic("localization/odometry", "nav_msgs/msg/Odometry")
LOCAL_ODOMETRY = Topic("localization/local_odometry", "nav_msgs/msg/Odometry")
HEALTH = Topic("localization/health", "diagnostic_msgs/msg/DiagnosticStatus")
ESTIMATED_FIX = Topic("localization/fix", "sensor_msgs/msg/NavSatFix")
FORECASTS = Topic("prediction/forecasts", "sensor_msgs/msg/PointCloud2", NEWEST)
AGENT_MARKERS = Topic("prediction/markers", "visualization_msgs/msg/MarkerArray")
PLANNED_COMMAND = Topic("planning/command", "ackermann_msgs/msg/AckermannDriveStamped", NEWEST)
TRAJECTORY = Topic("planning/trajectory", "trajectory_msgs/msg/JointTrajectory", NEWEST)
PATH = Topic("planning/path", "nav_msgs/msg/Path")
MAP_MARKERS = Topic("planning/markers", "visualization_msgs/msg/MarkerArray", LATCHED, LATCHED)
COMMAND = Topic("control/command", "ackermann_msgs/msg/AckermannDriveStamped")
ENGAGED = Topic("gate/engaged", "std_msgs/msg/Bool", LATCHED, LATCHED)
ENGAGE_SERVICE = "gate/engage"

TF = Topic("/tf", "tf2_msgs/msg/TFMessage")
TF_STATIC = Topic("/tf_static", "tf2_msgs/msg/TFMessage", ALL_LATCHED, ALL_LATCHED)
CLOCK = Topic("/clock", "rosgraph_msgs/msg/Clock")
DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
