"""The differences between ROS 2 distributions and middlewares that affect large images."""

import os

from dyolo_ros.resources import get_data_directory


def get_distribution() -> str:
    """Return the name of the ROS 2 distribution. Names are in alphabetical order of release."""
    return os.environ.get("ROS_DISTRO") or "kilted"  # the wheels of `make setup` do not set the variable


def get_middleware_name() -> str:
    """Return the RMW implementation in use, such as "rmw_fastrtps_cpp"."""
    from rclpy.utilities import get_rmw_implementation_identifier

    return str(get_rmw_implementation_identifier())


def get_fast_dds_profile_variable() -> str:
    """Return the environment variable from which this distribution's Fast DDS reads a profile's path."""
    return f"{'FASTDDS' if get_distribution() >= 'kilted' else 'FASTRTPS'}_DEFAULT_PROFILES_FILE"


def matches_any_qos() -> bool:
    """Return whether a subscription receives the messages of every publisher, regardless of their QoS."""
    return "zenoh" in get_middleware_name()


def reports_lost_images() -> bool:
    """Return whether the `message_lost` event covers images.

    From Lyrical on, Fast DDS delivers messages that contain a byte array through a second DataReader,
    whose listener has no callback for lost samples.
    """
    return "fastrtps" not in get_middleware_name() or get_distribution() < "lyrical"


def get_message_loss_hint() -> str:
    """Return the instructions that prevent the loss of large images in the middleware in use."""
    middleware_name = get_middleware_name()
    if "fastrtps" in middleware_name:
        is_localhost_only = (
            os.environ.get("ROS_LOCALHOST_ONLY") == "1"
            or os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        )
        file_name = "large_images_localhost.xml" if is_localhost_only else "large_images.xml"
        return (
            "Images over 0.5 MB overflow Fast DDS's default buffers: start the camera's driver with "
            f"{get_fast_dds_profile_variable()}={get_data_directory('config') / file_name}"
        )
    if "cyclonedds" in middleware_name:
        return (
            "Large images overflow Cyclone DDS's default socket buffer: on this node's machine, raise the "
            'sysctl net.core.rmem_max and set <SocketReceiveBufferSize min="10MB"/> in CYCLONEDDS_URI'
        )
    if "zenoh" in middleware_name:
        return (
            "Zenoh drops messages when a link is congested: send compressed images, or on one machine start "
            "the router, the driver and this node with "
            "ZENOH_CONFIG_OVERRIDE=transport/shared_memory/enabled=true"
        )
    return f"Send compressed images, or enlarge the buffers of {middleware_name}"
