cmake_minimum_required(VERSION 4.4)
project(Impasto VERSION 0.1.0 LANGUAGES C CXX)

option(IMPASTO_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(IMPASTO_PYTHON "Build the Python package, which needs nanobind" OFF)

include(cmake/Compiler.cmake)
include(cmake/Cuda.cmake)
include(cmake/Libraries.cmake)

# A layer is a directory with all of its sources. Those that need CUDA, MPI or NCCL are added in cmake/.
function(impasto_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_(cuda|mpi|nccl)\\.cpp$")
  if(sources)
    add_library(impasto_${name} OBJECT ${sources})
    target_link_libraries(impasto_${name} PUBLIC impasto_settings ${ARGN})
    target_link_libraries(impasto PRIVATE impasto_${name})
    set_property(GLOBAL APPEND PROPERTY IMPASTO_LAYERS ${name})
  endif()
endfunction()

add_library(impasto STATIC)
add_library(Impasto::impasto ALIAS impasto)
target_link_libraries(impasto PUBLIC impasto_settings PRIVATE $<TARGET_NAME_IF_EXISTS:impasto_cuda>)
target_link_options(impasto INTERFACE
                    "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:--undefined=impasto_set_default_thread_count>")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_link_options(impasto INTERFACE LINKER:-u,impasto_check_processor)
endif()

impasto_layer(base ${CSV_LIBRARY} ${UTF8PROC_LIBRARY} ${XXHASH_LIBRARY} nlohmann_json::nlohmann_json)
impasto_layer(tensor)
impasto_layer(distributed)
impasto_layer(kernels DNNL::dnnl)
impasto_layer(autograd)
impasto_layer(nn PkgConfig::Zip nlohmann_json::nlohmann_json)
impasto_layer(models)
impasto_layer(data PkgConfig::Images PkgConfig::Yaml CURL::libcurl OpenSSL::Crypto pugixml::pugixml
              ${Protobuf_LINK_LIBRARIES} ${UTF8PROC_LIBRARY} nlohmann_json::nlohmann_json)
impasto_layer(pipelines ${SQLITE_LIBRARY} Onnx::proto Eigen3::Eigen PkgConfig::Toml pugixml::pugixml nlohmann_json::nlohmann_json)
impasto_layer(experiments PkgConfig::Toml nlohmann_json::nlohmann_json)

include(cmake/Embed.cmake)
impasto_embed(recipes experiments/recipes/*.toml STEM experiments/experiment.cpp)
impasto_embed(pages pipelines/reports/pages/* FILENAME pipelines/reports/page.cpp)
impasto_embed(vocabulary pipelines/tagging/vocabulary.txt STEM pipelines/tagging/vocabulary.cpp)
include(cmake/Distributed.cmake)

impasto_embed_asset(stylizer pipelines/stylization/built_in_stylizer.cpp)
impasto_embed_asset(detector pipelines/inference/built_in_detector.cpp)

set_source_files_properties(pipelines/onnx/graph.cpp PROPERTIES COMPILE_DEFINITIONS "ONNX_ML;ONNX_NAMESPACE=onnx")

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(impasto-cli ${cli_sources})
set_target_properties(impasto-cli PROPERTIES OUTPUT_NAME impasto)
target_link_libraries(impasto-cli PRIVATE impasto CLI11::CLI11)
# CLI11 compiles three times as fast at -O0, and is not on a hot path.
set_source_files_properties(cli/parser.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS IMPASTO_VERSION="${PROJECT_VERSION}")

add_executable(draw-demo tools/draw_demo.cpp)
target_link_libraries(draw-demo PRIVATE impasto)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(IMPASTO_PYTHON)
  include(cmake/Python.cmake)
endif()

if(IMPASTO_TESTS)
  enable_testing()
  add_subdirectory(docs/lessons)
  add_subdirectory(tests)
endif()

include(cmake/Precompile.cmake)
