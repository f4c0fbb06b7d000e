# What differs between the systems: sources, libraries, options, and how a library is linked.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(processor arm64)
else()
  set(processor x86_64)
endif()

set(posix_sources os/laptop/*.cc os/unix/*.cc os/posix/*.cc net/challenge.cc)
set(tests_of_other_hosts "os/linux/|net/(records|transit)_test")
if(WIN32)
  set(system windows)
  set(patterns os/laptop/*.cc os/windows/*.cc net/challenge.cc)
  set(system_options -DNOMINMAX)
  set(export_options "SHELL:-include os/exports.h")
  # That one macro is all that matters of the difference to the building JDK's jni_md.h.
  set(glue_options "-DJNIEXPORT=__declspec(dllexport)")
  set(system_libraries advapi32 bcrypt psapi ws2_32)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
elseif(APPLE)
  set(system macosx)
  set(patterns ${posix_sources} os/macos/*.cc)
  set(foreign_tests "${tests_of_other_hosts}|os/two_users_test")
  set(system_options -fvisibility=hidden -fvisibility-inlines-hidden)
  set(glue_options ${system_options})
  set(export_options "SHELL:-include os/exports.h")
else()
  set(system linux)
  if(NARROWCAST_POSIX)
    set(patterns ${posix_sources} os/linux/digest.cc)
    set(foreign_tests ${tests_of_other_hosts})
  else()
    set(patterns os/unix/*.cc os/linux/*.cc net/tls.cc)
    set(foreign_tests "os/(laptop|posix)/")
  endif()
  set(system_options -fno-semantic-interposition)
  set(CMAKE_INSTALL_RPATH "$ORIGIN")
  find_package(Threads REQUIRED)
  set(system_libraries Threads::Threads ${CMAKE_DL_LIBS})
  # Some distributions have no archive. A build there runs only where their OpenSSL is installed.
  find_library(OPENSSL_ARCHIVE libssl.a)
  if(OPENSSL_ARCHIVE)
    set(OPENSSL_USE_STATIC_LIBS ON)
  endif()
  find_package(OpenSSL 3.0 REQUIRED)
  set(crypto_library OpenSSL::SSL)
endif()
set(platform ${system}-${processor})
file(GLOB system_sources CONFIGURE_DEPENDS ${patterns})

if(NARROWCAST_CUDA AND (NARROWCAST_POSIX OR NOT system STREQUAL "linux"))
  message(FATAL_ERROR "The GPU library needs Linux's own code: turn NARROWCAST_CUDA off.")
endif()

# A library for a platform jar: self-contained, exporting only the ABI, and never unloaded, since its
# threads may still run. macOS unloads no library that has thread-local variables, as the core does,
# and on Windows the core pins itself.
function(ship target file folder exports)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${NARROWCAST_OUTPUT}/${folder} LINK_DEPENDS ${exports}
    RUNTIME_OUTPUT_DIRECTORY ${NARROWCAST_OUTPUT}/${folder})
  if(WIN32)
    target_link_options(${target} PRIVATE -s LINKER:--gc-sections)
  elseif(APPLE)
    # CMake writes these two paths itself only where it runs on a Mac.
    set_target_properties(${target} PROPERTIES NO_SONAME ON SKIP_BUILD_RPATH ON)
    target_link_options(${target} PRIVATE -Wl,-install_name,@rpath/lib${file}.dylib
      -Wl,-rpath,@loader_path LINKER:-dead_strip $<$<CONFIG:Release>:LINKER:-S,-x>)
  else()
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc $<$<CONFIG:Release>:-s>
      LINKER:--version-script=${exports},--gc-sections,--no-undefined,-z,nodelete,-z,noexecstack)
  endif()
endfunction()
