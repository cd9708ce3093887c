# Generates the message package PACKAGE from msg/, against the ROS wheels in a virtual environment.
# build.sh runs it in a temporary copy of this directory.
cmake_minimum_required(VERSION 3.20)
project(${PACKAGE})
configure_file(package.xml.in "${PROJECT_SOURCE_DIR}/package.xml" @ONLY)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
# rclpy uses only the C type support, and the C++ type support would take most of the build time.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "^[a-z_]+_cpp:")

# Each package that a field's type names is a dependency.
file(GLOB definitions msg/*.msg)
foreach(definition ${definitions})
  file(STRINGS ${definition} fields REGEX "/")
  list(APPEND dependencies ${fields})
endforeach()
list(TRANSFORM dependencies REPLACE "/.*" "")
list(REMOVE_DUPLICATES dependencies)
list(REMOVE_ITEM dependencies ${PACKAGE})
foreach(dependency ${dependencies})
  find_package(${dependency} REQUIRED)
endforeach()

# The wheels refer to include directories on the machine that built them.
get_directory_property(python_targets IMPORTED_TARGETS)
list(FILTER python_targets INCLUDE REGEX "__rosidl_generator_py$")
set_target_properties(${python_targets} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")

list(TRANSFORM definitions REPLACE ".*/" "msg/")
rosidl_generate_interfaces(${PACKAGE} ${definitions} DEPENDENCIES ${dependencies})
ament_export_dependencies(${dependencies})
ament_package()
