find_package(Catch2 REQUIRED)
add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC impasto_settings Catch2::Catch2)
# These contain Catch2's implementation, which is slow to optimize.
set_source_files_properties(support/main.cpp distributed/main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
add_compile_options(-O1)

# Builds test-`name` from the sources in the directory `name` and in any others given. Small layers share a program,
# since each link takes time.
function(add_test_program name)
  list(TRANSFORM ARGV APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_executable(test-${name} ${sources})
  target_link_libraries(test-${name} PRIVATE test_main impasto PkgConfig::Images PkgConfig::Toml Eigen3::Eigen z)
  add_test(NAME ${name} COMMAND test-${name})
endfunction()
add_test_program(tensor base)
add_test_program(nn models)
add_test_program(data)
add_test_program(pipelines)
add_test_program(experiments)

# It only runs the executable, and does not link the library.
add_executable(test-compatibility compatibility/main.cpp)
target_link_libraries(test-compatibility PRIVATE impasto_settings nlohmann_json::nlohmann_json PkgConfig::Images)
add_test(NAME compatibility
         COMMAND test-compatibility check $<TARGET_FILE:impasto-cli> ${CMAKE_CURRENT_SOURCE_DIR}/compatibility/format-1)

add_executable(write-tiny-transformers support/write_tiny_transformers.cpp)
target_link_libraries(write-tiny-transformers PRIVATE impasto)

add_test(NAME cli COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cli/commands_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_test(NAME interruptions COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cli/interruptions_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/prefix_test.sh ${PROJECT_BINARY_DIR})
add_library(example OBJECT EXCLUDE_FROM_ALL ../examples/adapt_and_predict.cpp)  # Only for clang-tidy.
target_link_libraries(example PRIVATE impasto_settings)

# Tests tagged [.gpu] exit with SKIP_RETURN_CODE if there is no GPU.
function(add_gpu_test name)
  add_test(NAME ${name}-on-gpu COMMAND test-${name} [gpu])
  set_tests_properties(${name}-on-gpu PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endfunction()

file(GLOB op_sources CONFIGURE_DEPENDS ops/*.cpp)
add_library(op_cases OBJECT ${op_sources} ${IMPASTO_LESSON_CASES})
target_link_libraries(op_cases PUBLIC impasto_settings Catch2::Catch2)
add_executable(test-ops)
target_link_libraries(test-ops PRIVATE op_cases lesson_ops $<TARGET_NAME_IF_EXISTS:lesson_kernels> test_main impasto)
add_test(NAME ops COMMAND test-ops)
add_gpu_test(ops)
add_gpu_test(pipelines)

if(IMPASTO_HAS_MPI)
  file(GLOB distributed_sources CONFIGURE_DEPENDS distributed/*.cpp)
  add_executable(test-distributed ${distributed_sources})
  target_link_libraries(test-distributed PRIVATE Catch2::Catch2 impasto PkgConfig::Images)
  set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/distributed/mpirun)
  add_test(NAME ranks-2 COMMAND ${launcher} -n 2 $<TARGET_FILE:test-distributed>)
  add_test(NAME ranks-3 COMMAND ${launcher} -n 3 $<TARGET_FILE:test-distributed> ~[survey]~[.])
  add_test(NAME ranks-cli COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cli/ranks_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  set_tests_properties(ranks-2 ranks-3 ranks-cli PROPERTIES LABELS ranks TIMEOUT 600)
  add_gpu_test(distributed)
endif()

file(GLOB probe_sources CONFIGURE_DEPENDS oracle/*.cpp)
add_executable(probe ${probe_sources})
target_link_libraries(probe PRIVATE impasto Eigen3::Eigen)

# fuzz/ is a separate project. This build generates its seeds, and compiles its fuzzers to catch interface changes.
file(GLOB seed_sources CONFIGURE_DEPENDS fuzz/*seeds.cpp)
add_executable(fuzz-seeds ${seed_sources})
target_link_libraries(fuzz-seeds PRIVATE impasto PkgConfig::Images PkgConfig::Zip z)
add_test(NAME fuzz-seeds COMMAND fuzz-seeds corpus)
file(GLOB fuzzer_sources CONFIGURE_DEPENDS fuzz/*_fuzzer.cpp)
add_library(fuzzers OBJECT ${fuzzer_sources})
target_link_libraries(fuzzers PRIVATE impasto_settings)

if(TARGET impasto_cuda)
  add_subdirectory(simulator)
endif()
