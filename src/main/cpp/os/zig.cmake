# The toolchain file for Windows and macOS, on any system that has zig 0.15. NARROWCAST_ZIG is that
# program, and NARROWCAST_PLATFORM a classifier.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES NARROWCAST_ZIG NARROWCAST_PLATFORM)

if(NARROWCAST_PLATFORM STREQUAL "windows-x86_64")
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_SYSTEM_PROCESSOR x86_64)
  set(target x86_64-windows-gnu)
elseif(NARROWCAST_PLATFORM MATCHES "^macosx-(arm64|x86_64)$")
  set(CMAKE_SYSTEM_NAME Darwin)
  string(REPLACE arm64 aarch64 CMAKE_SYSTEM_PROCESSOR ${CMAKE_MATCH_1})
  set(target ${CMAKE_SYSTEM_PROCESSOR}-macos.11.0)
  # CMake insists on one, but calls it only to install.
  set(CMAKE_INSTALL_NAME_TOOL false)
else()
  message(FATAL_ERROR "zig builds windows-x86_64, macosx-arm64 and macosx-x86_64, not '${NARROWCAST_PLATFORM}'.")
endif()

set(CMAKE_CXX_COMPILER ${NARROWCAST_ZIG} c++ -target ${target})
# zig spends minutes on a runtime for each set of these, so CMake's own trials get the same.
set(CMAKE_CXX_FLAGS_INIT "-O3 -g0")
