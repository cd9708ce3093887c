<?xml version="1.0" encoding="UTF-8"?>
<!--
A Fast DDS profile for large images. It applies to the sender, so start the camera's driver with
FASTDDS_DEFAULT_PROFILES_FILE set to this file, or FASTRTPS_DEFAULT_PROFILES_FILE on Humble and Jazzy.
Also set it for the node if RViz subscribes over a slow link.

It uses every network interface. With ROS_LOCALHOST_ONLY or a LOCALHOST discovery range,
use large_images_localhost.xml instead.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <!-- 64 MiB of /dev/shm per process: ten raw 1920x1080 frames. The default is 0.5 MiB. -->
      <segment_size>67108864</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>non_blocking_udp</transport_id>
      <type>UDPv4</type>
      <!-- A saturated link drops packets instead of blocking the publisher. -->
      <non_blocking_send>true</non_blocking_send>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>non_blocking_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
