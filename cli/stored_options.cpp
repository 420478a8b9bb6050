#include "cli/stored_options.h"

#include <algorithm>

#include "base/directory_walk.h"
#include "data/iiif/iiif.h"

namespace impasto::cli {

namespace {

constexpr const char* kDirectoryKey = "working_directory";
/// Relative to the run directory, for a run that was moved together with its data.
constexpr const char* kRelativeDirectoryKey = "relative_working_directory";

std::string get_element_key(const std::string& name, size_t index) { return fmt::format("{}.{}", name, index); }

std::string make_absolute(const std::string& location) {
  return is_http_url(location) ? location : fs::absolute(location).string();
}

fs::path find_working_directory(const fs::path& run_directory, RunArguments& stored) {
  const fs::path candidates[]{stored[kDirectoryKey], run_directory / stored[kRelativeDirectoryKey]};
  std::string input;
  for (const std::string& name : {std::string("--photos"), get_element_key("--photos", 0), std::string("--art")}) {
    if (input.empty()) input = stored[name];
  }
  for (const fs::path& directory : candidates) {
    if (fs::is_directory(directory) && path_exists(directory / input)) return directory;
  }
  return fs::is_directory(candidates[0]) ? candidates[0] : fs::current_path();
}

}  // namespace

StoredOptions::~StoredOptions() {
  std::error_code ignored_error;
  if (!previous_directory_.empty()) fs::current_path(previous_directory_, ignored_error);
}

StoredOptions& StoredOptions::add_path(const std::string& name, std::string* value) {
  options_.push_back({name, value, true});
  return *this;
}

StoredOptions& StoredOptions::add_text(const std::string& name, std::string* value) {
  options_.push_back({name, value, false});
  return *this;
}

StoredOptions& StoredOptions::add_paths(const std::string& name, std::vector<std::string>* values) {
  lists_.push_back({name, values, true});
  return *this;
}

StoredOptions& StoredOptions::add_list(const std::string& name, std::vector<std::string>* values) {
  lists_.push_back({name, values, false});
  return *this;
}

void StoredOptions::restore(const RunFolder& run, std::string& output, std::string_view required_options) {
  require<UsageError>(run.resume, "{} is required, unless --resume continues a run", required_options);
  std::optional<RunArguments> stored = run.read_stored_arguments();
  require<UsageError>(stored && stored->contains(kDirectoryKey),
                      "{} is required: {} is not a run that has stored its options. Repeat the original command "
                      "line, with --resume",
                      required_options, run.path.string());
  for (const auto& [name, value, is_path] : options_) {
    if (value->empty()) {
      *value = (*stored)[name];
    } else if (is_path) {
      *value = make_absolute(*value);
    }
  }
  for (const auto& [name, values, is_path] : lists_) {
    if (is_path) std::ranges::transform(*values, values->begin(), make_absolute);
    if (!values->empty()) continue;
    while (stored->contains(get_element_key(name, values->size())))
      values->push_back(stored->at(get_element_key(name, values->size())));
  }
  if (stored->contains("--precision")) stored_precision_ = stored->at("--precision");
  output = fs::absolute(output);
  const fs::path directory = find_working_directory(run.path, *stored);
  previous_directory_ = fs::current_path();
  fs::current_path(directory);
}

std::string StoredOptions::get_precision(const Context& context) const {
  return context.precision != "auto" ? context.precision : stored_precision_;
}

Runtime StoredOptions::get_runtime(const Context& context) const {
  const std::string precision = get_precision(context);
  Runtime runtime = context.runtime;
  if (precision == context.precision) return runtime;
  runtime.precision = precision == "fp32" ? DType::f32 : DType::bf16;
  runtime.allows_quantization = false;
  context.observer.note(fmt::format("using the run's --precision {}", precision));
  return runtime;
}

RunArguments StoredOptions::to_arguments(const fs::path& run_directory, const Context& context) const {
  const fs::path directory = fs::current_path();
  RunArguments arguments{
      {kDirectoryKey, directory},
      {kRelativeDirectoryKey, directory.lexically_relative(fs::weakly_canonical(fs::absolute(run_directory) / ""))},
      {"--precision", get_precision(context)}};
  for (const Option& option : options_) {
    if (!option.value->empty()) arguments[option.name] = *option.value;
  }
  for (const auto& [name, values, is_path] : lists_) {
    for (size_t index = 0; index < values->size(); ++index) arguments[get_element_key(name, index)] = (*values)[index];
  }
  return arguments;
}

}  // namespace impasto::cli
