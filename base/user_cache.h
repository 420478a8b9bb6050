#pragma once

#include "base/environment.h"
#include "base/files.h"

namespace impasto {

/// Returns impasto/`name` under $XDG_CACHE_HOME, or else under ~/.cache. Returns an empty path if there is neither.
inline fs::path get_user_cache_directory(const std::string& name) {
  // The XDG specification says to ignore a relative path.
  if (const fs::path cache = get_env({"XDG_CACHE_HOME"}); cache.is_absolute()) return cache / "impasto" / name;
  const fs::path home = get_env({"HOME"});
  return home.is_absolute() ? home / ".cache/impasto" / name : fs::path();
}

}  // namespace impasto
