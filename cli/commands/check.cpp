#include "pipelines/check.h"

#include <algorithm>
#include <mutex>

#include "cli/command.h"

namespace impasto::cli {
namespace {

/// Forwards every call to `delegate` and records the message of each skipped file.
class SkipRecorder : public Observer {
 public:
  explicit SkipRecorder(Observer& delegate) : delegate_(delegate) {}

  void progress(std::string_view task, int64_t done, int64_t total, std::string_view detail) override {
    delegate_.progress(task, done, total, detail);
  }
  void note(std::string_view message) override { delegate_.note(message); }
  void skipped(std::string_view message) override {
    delegate_.skipped(message);
    const std::lock_guard lock(mutex_);
    messages.emplace_back(message);
  }

  std::vector<std::string> messages;

 private:
  Observer& delegate_;
  std::mutex mutex_;
};

Summary summarize_classes(const Dataset& data, const DataCheck& check, int64_t DataCheck::ClassCount::* count) {
  Summary counts;
  for (size_t label = 0; label < data.classes.size(); ++label) {
    counts.add_count(data.classes[label], check.classes[label].*count);
  }
  return counts;
}

Summary summarize_sizes(const std::vector<Size>& sizes) {
  if (sizes.empty()) return {};
  const auto format_size = [&](size_t index) { return fmt::format("{}x{}", sizes[index].width, sizes[index].height); };
  return Summary()
      .add_text("smallest", format_size(0))
      .add_text("median", format_size(sizes.size() / 2))
      .add_text("largest", format_size(sizes.size() - 1));
}

std::vector<Summary> summarize_invalid_boxes(const Dataset& data, const DataCheck& check) {
  std::vector<Summary> items;
  items.reserve(check.invalid_boxes.size());
  for (const auto& [image_index, box, error] : check.invalid_boxes) {
    const Sample& sample = data.samples[image_index];
    const Rect& rect = box.rect;
    items.push_back(
        Summary()
            .add_text("file", sample.file)
            .add_text("box", fmt::format("{}, {:g}x{:g} at ({:g}, {:g}) on {}x{}", data.classes[box.label], rect.width,
                                         rect.height, rect.x, rect.y, sample.size.width, sample.size.height))
            .add_text("fault", error == BoxError::no_area ? "no area" : "past the edge"));
  }
  return items;
}

std::vector<Summary> summarize_duplicates(const Dataset& data, const DataCheck& check) {
  std::vector<Summary> items;
  for (const std::vector<size_t>& group : check.duplicates) {
    std::vector<std::string> files, classes;
    for (const size_t image_index : group) {
      const Sample& sample = data.samples[image_index];
      files.push_back(get_display_name(sample));
      if (sample.label >= 0 && std::ranges::count(classes, data.classes[sample.label]) == 0) {
        classes.push_back(data.classes[sample.label]);
      }
    }
    items.push_back(Summary().add_texts("files", files));
    if (classes.size() > 1) items.back().add_texts("conflicting_classes", classes);
  }
  return items;
}

std::vector<Summary> summarize_unused_inputs(const AnnotationUsage& usage) {
  std::vector<Summary> items;
  items.reserve(usage.unused_inputs.size());
  for (const auto& [kind, location, reason, annotation_count] : usage.unused_inputs) {
    items.push_back(Summary()
                        .add_text("kind", get_kind_name(kind))
                        .add_text("location", location)
                        .add_text("reason", reason)
                        .add_count("annotations", annotation_count));
  }
  return items;
}

class Check : public Command {
 public:
  explicit Check(const Parser& parser) : data_(parser) {
    parser.add_required_option("DATA", "", &path_, "Images, with or without labels");
  }

  Summary run(const Context& context) override {
    SkipRecorder skip_recorder(context.observer);
    const Dataset data = data_.open(path_, {context.runtime, context.seed, context.resume, skip_recorder});
    const DataCheck check = check_data(data, skip_recorder);

    const bool has_boxes = data.labels == Dataset::Labels::boxes, has_labels = data.labels != Dataset::Labels::none;
    const bool has_tags = data.labels == Dataset::Labels::tags;
    const char* labels = has_boxes ? "boxes" : has_tags ? "tags" : "classes";
    Summary summary;
    summary.add_text("labels", has_labels ? labels : "none").add_count("pictures", std::ssize(check.sizes));
    if (has_labels) summary.add_group("classes", summarize_classes(data, check, &DataCheck::ClassCount::image_count));
    if (has_tags) summary.add_count("pictures_with_several_labels", check.multi_label_image_count);
    if (has_boxes) {
      summary.add_group("boxes", summarize_classes(data, check, &DataCheck::ClassCount::box_count))
          .add_count("pictures_without_boxes", check.unannotated_image_count)
          .add_list("bad_boxes", summarize_invalid_boxes(data, check));
    }
    if (has_labels) {
      summary.add_group(
          "annotations",
          Summary().add_count("used", data.usage.used_count).add_count("unused", data.usage.count_unused()));
    }
    summary.add_list("unused", summarize_unused_inputs(data.usage));
    std::vector<Summary> errors;
    errors.reserve(skip_recorder.messages.size());
    for (const std::string& message : skip_recorder.messages) errors.push_back(Summary().add_text("fault", message));
    return summary.add_group("sizes", summarize_sizes(check.sizes))
        .add_list("duplicates", summarize_duplicates(data, check))
        .add_list("unreadable", errors);
  }

 private:
  DataFlags data_;
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> make_check_command(const Parser& parser) { return make_command<Check>(parser); }

}  // namespace impasto::cli
