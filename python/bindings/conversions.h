// Converts arrays and paths between Python and the library.
#pragma once

#include <nanobind/ndarray.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "data/image/image.h"

namespace impasto::python {

namespace nb = nanobind;

using Paths = std::vector<std::filesystem::path>;

/// The library holds some paths as strings. Unlike a str argument, a path need not be valid UTF-8.
inline std::vector<std::string> to_strings(const Paths& paths) { return {paths.begin(), paths.end()}; }

/// Decodes as os.fsdecode() does. Unlike a pathlib.Path, a str keeps a URL's double slash.
inline nb::str to_file_name(const std::string& name) {
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefaultAndSize(name.data(), std::ssize(name)));
}

/// impasto/_arguments.py has validated it.
using ImageArray = nb::ndarray<const uint8_t, nb::numpy, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;

inline Image to_image(const ImageArray& array) {
  Image image({static_cast<int>(array.shape(1)), static_cast<int>(array.shape(0))});
  std::copy_n(array.data(), image.rgb.size(), image.rgb.begin());
  return image;
}

/// Returns an array that owns `values`.
template <class T>
nb::ndarray<T, nb::numpy> to_array(std::vector<T> values, std::initializer_list<size_t> shape) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const nb::capsule owner(owned.get(), [](void* pointer) noexcept { delete static_cast<std::vector<T>*>(pointer); });
  return {owned.release()->data(), shape, owner};
}

}  // namespace impasto::python
