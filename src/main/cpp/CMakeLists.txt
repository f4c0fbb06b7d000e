cmake_minimum_required(VERSION 3.24)
project(narrowcast LANGUAGES CXX)

option(NARROWCAST_CUDA "Build the GPU library too" OFF)
option(NARROWCAST_TESTS "Build the native tests, which need GoogleTest" OFF)
option(NARROWCAST_FUZZERS "Build the fuzzers, which need clang" OFF)
set(NARROWCAST_JNI_SOURCES "" CACHE PATH "The folder of JavaCPP's generated glue, if it is wanted")
set(NARROWCAST_OUTPUT ${CMAKE_BINARY_DIR}/lib/org/narrowcast/internal) # where JavaCPP looks

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")

find_package(Threads REQUIRED)
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
# Some distributions have no archive. A build there runs only where their OpenSSL is installed.
find_library(OPENSSL_ARCHIVE libssl.a)
if(OPENSSL_ARCHIVE)
  set(OPENSSL_USE_STATIC_LIBS ON)
endif()
find_package(OpenSSL 3.0 REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(platform linux-arm64)
else()
  set(platform linux-x86_64)
endif()

# Same bits everywhere: no product may fuse with a sum. Nothing reads the floating-point exception
# flags, and saying so lets loops that select between values vectorize.
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE . include)
target_compile_options(settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror;-ffp-contract=off;-fno-trapping-math>"
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition;-ffunction-sections>")
target_link_libraries(settings INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# Each folder's own files; cpu/target, cuda and exec/cuda are added below.
set(folders abi backend base bootstrap codec comm cpu exec exec/host format net os os/linux os/unix
  schedule)
list(TRANSFORM folders APPEND "/*.cc" OUTPUT_VARIABLE patterns)
file(GLOB core_sources CONFIGURE_DEPENDS ${patterns})
add_library(core OBJECT ${core_sources})
target_link_libraries(core PUBLIC settings PRIVATE OpenSSL::SSL)

file(GLOB target_sources CONFIGURE_DEPENDS cpu/target/*.cc)
function(add_cpu_target name)
  add_library(cpu_${name} OBJECT ${target_sources})
  target_link_libraries(cpu_${name} PRIVATE settings)
  target_include_directories(cpu_${name} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(cpu_${name} PRIVATE NARROWCAST_TARGET=${name} HWY_COMPILE_ONLY_STATIC)
  target_compile_options(cpu_${name} PRIVATE ${ARGN})
  set(core_objects ${core_objects} $<TARGET_OBJECTS:cpu_${name}> PARENT_SCOPE)
endfunction()

set(core_objects $<TARGET_OBJECTS:core>)
add_cpu_target(portable -DNARROWCAST_PORTABLE)
if(platform STREQUAL "linux-arm64")
  # Highway marks its functions as needing crypto, though none that we call uses it.
  add_cpu_target(neon -march=armv8-a+crypto)
else()
  # GCC 12's own AVX-512 header sets off its warnings about uninitialized values.
  set(avx2 -mavx2 -mbmi -mbmi2 -mfma -mf16c -DHWY_DISABLE_PCLMUL_AES)
  add_cpu_target(avx2 ${avx2} -mtune=haswell)
  add_cpu_target(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mtune=skylake-avx512
    -mprefer-vector-width=512 -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

# A library for a platform jar: self-contained, exporting only what `exports` lists, and never
# unloaded, since its threads may still run.
function(ship target file folder exports)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${NARROWCAST_OUTPUT}/${folder} LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc $<$<CONFIG:Release>:-s>
    LINKER:--version-script=${exports},--gc-sections,--no-undefined,-z,nodelete,-z,noexecstack)
endfunction()

file(COPY ../../../LICENSE ../../../NOTICE DESTINATION lib/META-INF)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(variants cpu)
set(cpu_folder ${platform})
add_library(no_cuda OBJECT cuda/absent.cc exec/cuda/absent.cc)
target_link_libraries(no_cuda PUBLIC settings OpenSSL::SSL)
add_library(narrowcast_cpu SHARED ${core_objects})
target_link_libraries(narrowcast_cpu PRIVATE no_cuda)
ship(narrowcast_cpu narrowcast ${cpu_folder} ${exports})

if(NARROWCAST_CUDA)
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  list(APPEND variants gpu)
  set(gpu_folder ${platform}-gpu)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu exec/cuda/*.cu)
  add_library(with_cuda OBJECT ${cuda_sources})
  target_link_libraries(with_cuda PUBLIC settings)
  target_compile_options(with_cuda PRIVATE --fmad=false --expt-relaxed-constexpr --compress-mode=size
    -Werror=all-warnings "-Xcompiler=-Wall,-Wextra,-Werror,-ffp-contract=off")
  # Code that only calls CUDA compiles several times faster without nvcc.
  file(GLOB cuda_host_sources CONFIGURE_DEPENDS cuda/*.cc exec/cuda/*.cc)
  list(FILTER cuda_host_sources EXCLUDE REGEX "/absent.cc$")
  add_library(cuda_host OBJECT ${cuda_host_sources})
  target_link_libraries(cuda_host PUBLIC settings)
  target_include_directories(cuda_host SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_compile_options(cuda_host PRIVATE -O1)
  add_library(narrowcast_gpu SHARED ${core_objects})
  target_link_libraries(narrowcast_gpu PRIVATE with_cuda cuda_host OpenSSL::SSL)
  ship(narrowcast_gpu narrowcast ${gpu_folder} ${exports})
else()
  # The GPU library wins wherever both are found, so one from an earlier build must not linger.
  file(REMOVE_RECURSE ${NARROWCAST_OUTPUT}/${platform}-gpu)
endif()

add_subdirectory(nccl)

if(NARROWCAST_JNI_SOURCES)
  file(GLOB_RECURSE generated CONFIGURE_DEPENDS ${NARROWCAST_JNI_SOURCES}/*.cpp)
  add_library(glue OBJECT ${generated})
  target_include_directories(glue PRIVATE . include ${JAVA_HOME}/include ${JAVA_HOME}/include/linux)
  target_compile_options(glue PRIVATE -O1 -w)
  foreach(variant IN LISTS variants)
    add_library(jni_${variant} SHARED $<TARGET_OBJECTS:glue>)
    target_link_libraries(jni_${variant} PRIVATE narrowcast_${variant} settings)
    ship(jni_${variant} jninarrowcast ${${variant}_folder} ${exports})
  endforeach()
endif()

if(NARROWCAST_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS ../../test/cpp/*.cc)
  add_executable(native_tests ${test_sources} ${core_objects})
  target_include_directories(native_tests PRIVATE ../../test/cpp)
  target_link_libraries(native_tests PRIVATE no_cuda GTest::gtest_main)
  add_executable(simulate EXCLUDE_FROM_ALL ../../test/simulate.cc
    ../../test/cpp/schedule/simulator.cc ${core_objects})
  target_include_directories(simulate PRIVATE ../../test/cpp)
  target_link_libraries(simulate PRIVATE no_cuda)
endif()

if(NARROWCAST_FUZZERS)
  # Only what reads a peer's bytes guides the search.
  file(GLOB guides bootstrap/*.cc codec/*.cc comm/*.cc exec/host/*.cc net/*.cc)
  list(FILTER guides EXCLUDE REGEX crc32c)
  file(GLOB fuzzer_sources CONFIGURE_DEPENDS ../../test/fuzz/*.cc)
  set_source_files_properties(${guides} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  add_custom_target(fuzzers)
  foreach(source IN LISTS fuzzer_sources)
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} ${source} ${core_objects})
    target_link_libraries(fuzz_${name} PRIVATE no_cuda -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  endforeach()
endif()
