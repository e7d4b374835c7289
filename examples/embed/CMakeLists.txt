cmake_minimum_required(VERSION 3.16)
project(fibonacci CXX)

find_package(plugdock 1.0 REQUIRED)

foreach(kind plugdock static)
  string(REPLACE "-plugdock" "" name "fibonacci-${kind}")
  add_executable(${name} fibonacci.cpp)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Werror)
  target_compile_definitions(${name} PRIVATE PLUGIN_DIRECTORY="${plugdock_PLUGIN_DIR}")
  target_link_libraries(${name} plugdock::${kind})
endforeach()
