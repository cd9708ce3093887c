"""TF transforms for a camera on a vehicle. Quaternions are in x, y, z, w order."""

import math

import cv2
import numpy as np
from geometry_msgs.msg import Quaternion, TransformStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Header

OPTICAL_ROTATION = (-0.5, 0.5, -0.5, 0.5)  # from x forward and z up, to z forward and y down


def make_pitch_quaternion(radians):
    return (0.0, math.sin(radians / 2), 0.0, math.cos(radians / 2))


def make_optical_quaternion(roll_degrees):
    """Return `OPTICAL_ROTATION` for a camera that is rolled clockwise, as seen from behind it."""
    sine, cosine = math.sin(math.radians(roll_degrees) / 2), math.cos(math.radians(roll_degrees) / 2)
    x, y, z, w = OPTICAL_ROTATION
    return (x * cosine + y * sine, y * cosine - x * sine, z * cosine + w * sine, w * cosine - z * sine)


def make_transform(parent, child, height, rotation=(0.0, 0.0, 0.0, 1.0)):
    """Return a TransformStamped with the frame `child` at `height` metres above the frame `parent`."""
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id = parent
    message.transform.translation.z = float(height)
    message.transform.rotation = Quaternion(**dict(zip("xyzw", rotation, strict=True)))
    return message


def make_odometry(stamp, linear=(0, 0, 0), angular=(0, 0, 0), child_frame="base_link"):
    """Return an Odometry message at `stamp`, a builtin_interfaces/Time, with a twist in `child_frame`."""
    message = Odometry(header=Header(stamp=stamp, frame_id="odom"), child_frame_id=child_frame)
    twist = message.twist.twist
    twist.linear.x, twist.linear.y, twist.linear.z = map(float, linear)
    twist.angular.x, twist.angular.y, twist.angular.z = map(float, angular)
    return message


def get_xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def get_rotation_matrix(quaternion):
    """Convert a geometry_msgs/Quaternion through OpenCV, independently of the product's conversion."""
    axis = get_xyz(quaternion)
    angle = 2 * math.atan2(np.linalg.norm(axis), quaternion.w)
    return cv2.Rodrigues(angle * axis / (np.linalg.norm(axis) or 1))[0]


def get_ground_velocity(tracked_object):
    """Return the velocity of a TrackedObject in the frame of its header, as Autoware computes it."""
    kinematics = tracked_object.kinematics
    rotation = get_rotation_matrix(kinematics.pose_with_covariance.pose.orientation)
    return rotation @ get_xyz(kinematics.twist_with_covariance.twist.linear)
