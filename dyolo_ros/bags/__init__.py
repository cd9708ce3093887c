"""Reading, replaying and writing bags without ROS.

`rosbags` provides the message types and the writers. Its readers require a file's index, which is missing
after a power loss and grows with the bag, so this package reads files sequentially.
"""
