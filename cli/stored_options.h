#pragma once

#include "cli/command.h"
#include "pipelines/training/run_folder.h"

namespace impasto::cli {

/// Stores a training command's options with its run, so that `-o RUN --resume` suffices from any working directory.
///
/// Options and recipes hold paths relative to the directory in which the run was started. So restore() changes to that
/// directory, and the destructor changes back.
class StoredOptions {
 public:
  StoredOptions() = default;
  StoredOptions(const StoredOptions&) = delete;
  StoredOptions& operator=(const StoredOptions&) = delete;
  ~StoredOptions();

  // An empty value stands for an option that was not given. The values must outlive this object.
  StoredOptions& add_path(const std::string& name, std::string* value);
  StoredOptions& add_text(const std::string& name, std::string* value);
  StoredOptions& add_paths(const std::string& name, std::vector<std::string>* values);
  StoredOptions& add_list(const std::string& name, std::vector<std::string>* values);

  /// Sets each option that was not given to its value in `run`, and makes `output` absolute. If `run` has none, throws
  /// a UsageError that asks for `required_options`.
  void restore(const RunFolder& run, std::string& output, std::string_view required_options);
  /// Returns `context`'s runtime, with the stored precision unless --precision was given.
  Runtime get_runtime(const Context& context) const;
  /// Returns the value for RunFolder::arguments.
  RunArguments to_arguments(const fs::path& run_directory, const Context& context) const;

 private:
  struct Option {
    std::string name;
    std::string* value;
    bool is_path;
  };
  struct ListOption {
    std::string name;
    std::vector<std::string>* values;
    bool is_path;
  };

  std::string get_precision(const Context& context) const;

  std::vector<Option> options_;
  std::vector<ListOption> lists_;
  std::string stored_precision_ = "auto";
  fs::path previous_directory_;
};

}  // namespace impasto::cli
