#pragma once

#include <cstdint>
#include <optional>

#include "base/files.h"

namespace impasto {

/// The metadata that shows, without reading a file, whether its contents may have changed. Times are in nanoseconds.
struct FileStatus {
  /// Follows symbolic links. Returns std::nullopt on any error.
  static std::optional<FileStatus> read(const fs::path& path);

  /// Returns whether the file changed so recently that a further write could leave its timestamps as they are.
  bool is_racy() const;
  bool operator==(const FileStatus&) const = default;

  int64_t size;
  int64_t modification_time;
  int64_t change_time;  ///< Unlike `modification_time`, it cannot be restored, as `cp -p` and `exiftool -P` do.
};

}  // namespace impasto
