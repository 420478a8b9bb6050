# Third-party libraries. packages.txt names their Debian packages.
find_package(PkgConfig REQUIRED)
find_package(CURL REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(pugixml REQUIRED)
pkg_check_modules(Images REQUIRED IMPORTED_TARGET libjpeg libpng stb libtiff-4 libwebp libwebpdemux libexif
                  lcms2 libopenjp2 libgif)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(Toml REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(Yaml REQUIRED IMPORTED_TARGET yaml-cpp)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(SQLITE_LIBRARY sqlite3 REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

# Debian's CMake package for oneDNN requires OpenCL's headers, which Impasto does not use.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
add_library(DNNL::dnnl UNKNOWN IMPORTED)
set_target_properties(DNNL::dnnl PROPERTIES IMPORTED_LOCATION ${DNNL_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${DNNL_INCLUDE_DIR})

# Only the file format: ONNX's own CMake package also links the operator schemas, which Impasto does not use.
pkg_check_modules(Protobuf REQUIRED protobuf)
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
add_library(Onnx::proto INTERFACE IMPORTED)
target_link_libraries(Onnx::proto INTERFACE ${ONNX_PROTO_LIBRARY} ${Protobuf_LINK_LIBRARIES})
target_include_directories(Onnx::proto INTERFACE ${ONNX_INCLUDE_DIR} ${Protobuf_INCLUDE_DIRS})
