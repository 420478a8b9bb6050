# The Python package. `pip install .` builds it for a wheel, and `./run python` in build/python/, for the tests.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3.1 CONFIG REQUIRED)
set(package_directory ${PROJECT_BINARY_DIR}/python/impasto)

file(GLOB binding_sources CONFIGURE_DEPENDS python/bindings/*.cpp)
if(NOT TARGET impasto_cuda)
  list(FILTER binding_sources EXCLUDE REGEX "_cuda\\.cpp$")
endif()
# With its own domain, the module's exception translator does not apply to other nanobind modules.
nanobind_add_module(impasto-module NB_DOMAIN impasto NB_SUPPRESS_WARNINGS NOMINSIZE
                    ${binding_sources} cli/result_summaries.cpp cli/summary.cpp cli/terminal.cpp)
target_link_libraries(impasto-module PRIVATE impasto $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)
target_compile_options(impasto-module PRIVATE -O1)  # No binding is on a hot path.
target_precompile_headers(impasto-module PRIVATE <nanobind/nanobind.h> <cmake/precompiled.h>)
set_source_files_properties(python/bindings/module.cpp PROPERTIES COMPILE_DEFINITIONS IMPASTO_VERSION="${PROJECT_VERSION}")
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)

# A process loads one library of each name. By the time of the import, that may be a libstdc++ older than GCC 16's, so
# the module has a private copy. PyTorch needs the NVIDIA libraries of its own wheels, so the module prefers those.
target_link_options(impasto-module PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
set(nvidia_directories nvidia/cu13/lib nvidia/cudnn/lib nvidia/nccl/lib)
list(TRANSFORM nvidia_directories PREPEND ${Python_SITEARCH}/ OUTPUT_VARIABLE build_rpath)
list(TRANSFORM nvidia_directories PREPEND $ORIGIN/../ OUTPUT_VARIABLE install_rpath)
set_target_properties(impasto-module PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package_directory}
                      BUILD_RPATH "${build_rpath}" INSTALL_RPATH "${install_rpath}" INSTALL_RPATH_USE_LINK_PATH ON)

# The stub is generated from the module, so they cannot differ.
nanobind_add_stub(impasto-python MODULE _core PYTHON_PATH ${package_directory} OUTPUT ${package_directory}/_core.pyi
                  DEPENDS impasto-module)
install(TARGETS impasto-module DESTINATION impasto COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package_directory}/_core.pyi DESTINATION impasto COMPONENT python EXCLUDE_FROM_ALL)

file(GLOB package_files CONFIGURE_DEPENDS python/impasto/*.py python/impasto/py.typed)
file(MAKE_DIRECTORY ${package_directory})
foreach(file ${package_files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package_directory}/${name} SYMBOLIC)
endforeach()
