#include "pipelines/inference/prediction_state.h"

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/mapped_file.h"
#include "pipelines/inference/annotated_images.h"
#include "pipelines/inference/formats/formats.h"
#include "pipelines/inference/prediction_inputs.h"

namespace impasto {
namespace {

constexpr const char* kSettingsName = "settings";
constexpr const char* kExtraOutputsName = "extras";  ///< Lists the galleries and --draw directories that the job wrote.
constexpr const char* kFinishedName = "finished";

[[noreturn]] void fail_output_exists(const fs::path& path) {
  fail<UsageError>("{} exists; choose another name, or replace it by adding --overwrite", path.string());
}

fs::path get_state_directory(const PredictJob& job) {
  if (job.format == OutputFormat::xmp) return job.output / ".xmp.impasto";
  return job.output.parent_path() / ("." + job.output.filename().string() + ".impasto");
}

/// Returns the state directory's path. Runs the checks that do not need the directory first, so that a rejected job
/// does not create it.
fs::path check_outputs(const PredictJob& job) {
  fs::path path = get_state_directory(job);
  if (job.overwrite || (job.resume && path_exists(path / kSettingsName))) return path;
  for (const fs::path& output :
       {job.format == OutputFormat::xmp ? fs::path() : job.output, job.gallery, get_labeling_config_path(job)}) {
    if (path_exists(output)) fail_output_exists(output);
  }
  return path;
}

}  // namespace

PredictionState::PredictionState(const PredictJob& job, const std::string& settings)
    : job_(job), path_(check_outputs(job)), lock_(path_, job.output) {
  if (job.resume && path_exists(path_ / kSettingsName)) {
    require_same_settings(job.output, read_file(path_ / kSettingsName), settings);
    remove_temporary_files(path_);
  } else {
    start_job(settings);
  }
  register_extra_outputs();
}

std::string PredictionState::read_resumed_settings(const PredictJob& job) {
  const fs::path path = get_state_directory(job) / kSettingsName;
  return job.resume && path_exists(path) ? read_file(path) : "";
}

void PredictionState::start_job(const std::string& settings) const {
  const bool was_stopped =
      path_exists(journal_path()) && !fs::is_empty(journal_path()) && !path_exists(path_ / kFinishedName);
  require<UsageError>(job_.overwrite || !was_stopped,
                      "the job for {} was stopped; continue it with --resume, or restart it with --overwrite",
                      job_.output.string());
  // The settings file is removed first and written last, so it never coexists with another job's journal.
  fs::remove(path_ / kSettingsName);
  fs::remove(journal_path());
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) fs::remove(entry);
  PredictionInputs::write_list(job_.images, path_);
  write_file(path_ / kSettingsName, settings);
}

void PredictionState::register_extra_outputs() const {
  std::string registered = path_exists(path_ / kExtraOutputsName) ? read_file(path_ / kExtraOutputsName) : "\n";
  const auto register_output = [&](const fs::path& output, bool has_results) {
    const std::string line = JsonValue(fs::relative(fs::absolute(output), path_) / "").dump() + '\n';
    if (registered.contains('\n' + line)) return;
    if (has_results && !job_.overwrite) fail_output_exists(output);
    registered += line;
  };
  if (!job_.gallery.empty()) register_output(job_.gallery, path_exists(job_.gallery));
  if (!job_.draw_directory.empty())
    register_output(job_.draw_directory, AnnotatedImageWriter::has_outputs(job_.draw_directory));
  write_file(path_ / kExtraOutputsName, registered);
}

void PredictionState::publish() const {
  if (job_.format == OutputFormat::xmp) return write_file(path_ / kFinishedName, "");
  if (path_exists(job_.output) && !job_.overwrite &&
      MappedFile(job_.output).contents() != MappedFile(staged_path()).contents()) {
    fs::remove(staged_path());
    fail<UsageError>(
        "{} has been changed, was written by another job, or lists an image that is now deleted; replace it by adding "
        "--overwrite",
        job_.output.string());
  }
  fs::rename(staged_path(), job_.output);
  write_file(path_ / kFinishedName, "");
}

}  // namespace impasto
