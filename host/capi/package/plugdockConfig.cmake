# find_package(plugdock) gives the targets plugdock::plugdock and plugdock::static, and plugdock_PLUGIN_DIR.

get_filename_component(_plugdock_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(plugdock_PLUGIN_DIR "${_plugdock_prefix}/lib/plugdock")

if(NOT TARGET plugdock::plugdock)
  add_library(plugdock::plugdock SHARED IMPORTED)
  set_target_properties(plugdock::plugdock PROPERTIES
    IMPORTED_LOCATION "${_plugdock_prefix}/lib/libplugdock.so.1"
    IMPORTED_SONAME "libplugdock.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_plugdock_prefix}/include")

  add_library(plugdock::static STATIC IMPORTED)
  set_target_properties(plugdock::static PROPERTIES
    IMPORTED_LOCATION "${_plugdock_prefix}/lib/libplugdock.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_plugdock_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()
unset(_plugdock_prefix)
