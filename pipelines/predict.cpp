#include "pipelines/predict.h"

#include "base/directory_walk.h"
#include "base/mapped_file.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "data/iiif/iiif.h"
#include "distributed/host_collectives.h"
#include "pipelines/inference/annotated_images.h"
#include "pipelines/inference/formats/formats.h"
#include "pipelines/inference/prediction_inputs.h"
#include "pipelines/inference/prediction_journal.h"
#include "pipelines/inference/prediction_state.h"
#include "pipelines/inference/trained_detector.h"
#include "pipelines/predictor.h"
#include "pipelines/reports/gallery.h"
#include "pipelines/trained_classifier.h"

namespace impasto {
namespace {

using Entry = PredictionJournal::Entry;
using ResultCallback = std::function<void(const Sample&, const Candidates&)>;

constexpr size_t kChunkSize = 1 << 14;

/// Appends predictions and skipped files to the journal, and flushes it on every progress report.
class JournalWriter : public Observer {
 public:
  /// If `journal` is null, nothing is recorded.
  JournalWriter(PredictionJournal* journal, size_t image_count, Observer& next)
      : journal_(journal), image_count_(image_count), next_(next) {}

  void add(const Candidates& candidates) {
    if (journal_ != nullptr) journal_->add({candidates});
  }
  void skipped(std::string_view message) override {
    if (journal_ != nullptr) journal_->add({.error = std::string(message)});
    next_.skipped(message);
  }
  void note(std::string_view message) override { next_.note(message); }
  void progress(std::string_view task, int64_t /*done*/, int64_t /*total*/, std::string_view detail) override {
    if (journal_ == nullptr) return;
    journal_->flush();
    next_.progress(task, static_cast<int64_t>(journal_->size()), static_cast<int64_t>(image_count_), detail);
  }

 private:
  PredictionJournal* journal_;
  size_t image_count_;
  Observer& next_;
};

size_t compute_model_checksum(const ModelFile& model) {
  const std::hash<std::string_view> hash;
  if (fs::is_regular_file(model.origin())) return hash(MappedFile(model.origin()).contents());
  size_t checksum = 0;  // The built-in model has no file.
  for (const auto& [key, tensor] : model.tensors())
    checksum = 31 * checksum + hash({static_cast<const char*>(tensor.data_ptr()), tensor.byte_count()});
  return checksum;
}

/// Returns the options for the job's main output.
PredictOptions get_output_options(const PredictJob& job, bool has_boxes) {
  PredictOptions options{job.min_confidence, job.top_k, job.classes};
  if (!has_boxes || options.min_confidence) return options;
  // AP needs the boxes with low scores. A job that started with them also finishes with them.
  const bool is_coco_results = job.format == OutputFormat::table && get_extension(job.output) == ".json";
  if (is_coco_results || broadcast(PredictionState::read_resumed_settings(job).contains("\n--min-confidence 0\n")))
    options.min_confidence = 0;
  return options;
}

/// Returns the options for the gallery and the drawings, which boxes with low scores would make unreadable.
PredictOptions get_display_options(const PredictJob& job, bool has_boxes) {
  return {has_boxes && job.min_confidence == 0 ? std::nullopt : job.min_confidence, job.top_k, job.classes};
}

/// Writes all predictions to the journal, then generates each output from it. Only the root rank has the journal; the
/// other ranks only run inference.
class PredictionRunner {
 public:
  PredictionRunner(const PredictJob& job, const ModelFile& model, const Predictor& predictor, Observer& observer)
      : job_(job),
        model_(model),
        predictor_(predictor),
        observer_(observer),
        filter_(predictor.make_filter(get_output_options(job, predictor.has_boxes()))),
        display_filter_(predictor.make_filter(get_display_options(job, predictor.has_boxes()))) {
    require_same_on_all_ranks("image counts", std::to_string(job.images.size()));
    run_on_root_rank([&] {
      state_.emplace(job, format_settings());
      journal_.emplace(state_->journal_path(), PredictionInputs::count_listed_images(state_->path()));
    });
    inputs_.emplace(job.images, state_ ? state_->path() : "", journal_ ? journal_->size() : 0, job.output, observer);
    run_on_root_rank([&] {
      journal_->read([&](size_t index, const Entry& entry) {
        if (inputs_->is_deleted(index)) return;
        if (entry.error) return observer.skipped(*entry.error);
        ++summary_.resumed_count;
      });
    });
  }

  PredictSummary run() {
    infer_remaining();
    run_on_root_rank([&] {
      write_output();
      if (!job_.gallery.empty()) write_gallery();
      if (!job_.draw_directory.empty()) write_annotated_images();
    });
    return broadcast(summary_);
  }

 private:
  std::string format_settings() const {
    const std::string_view format = get_format_name(job_.format);
    return fmt::format("model with checksum {:016x}\n{}{}", compute_model_checksum(model_), filter_.settings(),
                       format.empty() ? "" : fmt::format("--format {}\n", format));
  }

  void infer_remaining() {
    const PredictionInputs& inputs = *inputs_;
    JournalWriter writer(journal_ ? &*journal_ : nullptr, inputs.size(), observer_);
    for (size_t first = broadcast(journal_ ? journal_->size() : 0); first < inputs.size();) {
      if (inputs.is_deleted(first)) {
        if (journal_) writer.skipped(inputs.get_deletion_message(first));
        ++first;
        continue;
      }
      const size_t end = std::min(first + kChunkSize, inputs.find_next_deleted(first));
      inputs.record_checksums(first, end);
      std::vector<Sample> chunk;
      for (; first < end; ++first) chunk.push_back(inputs[first]);
      predictor_.compute_candidates(
          chunk, filter_, [&](size_t /*index*/, const Candidates& candidates) { writer.add(candidates); }, writer);
    }
    if (journal_) journal_->flush();
  }

  /// Returns the number of images for which `on_result` did not throw UnreadableFile.
  int64_t for_each_result(std::string_view task, const ResultCallback& on_result) const {
    int64_t accepted_count = 0;
    journal_->read([&](size_t index, const Entry& entry) {
      observer_.progress(task, static_cast<int64_t>(index + 1), static_cast<int64_t>(journal_->size()), "");
      if (entry.error || inputs_->is_deleted(index)) return;
      try {
        on_result((*inputs_)[index], entry.candidates);
        ++accepted_count;
      } catch (const UnreadableFile& error) {
        observer_.skipped(error.what());
      }
    });
    return accepted_count;
  }

  std::unique_ptr<PredictionWriter> make_writer() const {
    const WriterContext context{job_,    state_->staged_path(),  predictor_.classes(),
                                filter_, predictor_.has_boxes(), observer_};
    switch (job_.format) {
      case OutputFormat::xmp: return make_xmp_writer(context);
      case OutputFormat::iiif: return make_iiif_writer(context);
      case OutputFormat::label_studio: return make_label_studio_writer(context);
      case OutputFormat::coco: return make_coco_writer(context);
      case OutputFormat::table: break;
    }
    if (!context.has_boxes) return std::make_unique<ClassPredictionWriter>(context.staged_path, context.classes);
    return std::make_unique<DetectionWriter>(context.staged_path, context.classes,
                                             predictor_.detector()->get_category_ids(job_.images.data()));
  }

  void write_output() {
    const std::unique_ptr<PredictionWriter> writer = make_writer();
    bool has_predictions = false;
    summary_.image_count = for_each_result("writing", [&](const Sample& sample, const Candidates& candidates) {
      has_predictions = true;
      const ImagePrediction prediction = filter_.apply(candidates);
      writer->add(sample, prediction);
      summary_.empty_count += prediction.accepted.empty() ? 1 : 0;
    });
    if (summary_.image_count == 0) {
      fs::remove_all(state_->path());  // There is nothing to resume.
      fail("{}", has_predictions ? "none of the predictions can be written" : "none of the images can be read");
    }
    writer->commit();
    state_->publish();
  }

  Gallery::Description describe_gallery() const {
    Gallery::Description description{.kind = Gallery::Kind::boxes,
                                     .source = model_.origin(),
                                     .classes = get_class_names(predictor_.classes()),
                                     .min_confidence = display_filter_.threshold()};
    if (const TrainedClassifier* classifier = predictor_.classifier()) {
      const bool has_several = classifier->outputs() == ClassifierOutputs::multi_label || job_.top_k > 1;
      description.kind = has_several ? Gallery::Kind::tags : Gallery::Kind::one_class;
    }
    if (has_identifiers(predictor_.classes())) {
      for (const ClassInfo& info : predictor_.classes()) description.identifiers.push_back(info.identifier);
    }
    return description;
  }

  void write_gallery() const {
    Gallery gallery({job_.gallery, state_->path(), inputs_->size(), inputs_->compute_list_checksum()},
                    describe_gallery());
    journal_->read([&](size_t index, const Entry& entry) {
      if (inputs_->is_deleted(index)) {
        gallery.add_skipped(inputs_->get_deletion_message(index));
      } else if (entry.error) {
        gallery.add_skipped(*entry.error);
      } else {
        gallery.add(index, (*inputs_)[index], display_filter_.apply(entry.candidates));
      }
      observer_.progress("writing the gallery", static_cast<int64_t>(index + 1), static_cast<int64_t>(journal_->size()),
                         "");
    });
    gallery.commit();
  }

  void write_annotated_images() const {
    AnnotatedImageWriter writer(job_.draw_directory, job_.images, get_class_names(predictor_.classes()));
    for_each_result("drawing", [&](const Sample& sample, const Candidates& candidates) {
      writer.add(sample, display_filter_.apply(candidates).accepted);
    });
  }

  const PredictJob& job_;
  const ModelFile& model_;
  const Predictor& predictor_;
  Observer& observer_;
  PredictionFilter filter_, display_filter_;
  std::optional<PredictionState> state_;
  std::optional<PredictionJournal> journal_;
  std::optional<PredictionInputs> inputs_;
  PredictSummary summary_;
};

void check_output_names(const PredictJob& job) {
  const std::string extension = get_extension(job.output);
  if (job.format == OutputFormat::xmp) {
    const bool is_file = path_exists(job.output) || extension == ".xmp" || extension == ".csv" ||
                         extension == ".json" || extension == ".jsonl";
    require<UsageError>(fs::is_directory(job.output) || !is_file,
                        "--format xmp writes one sidecar per image, so -o must be a directory, got {}. To put the "
                        "sidecars next to the images, give the images' directory",
                        job.output.string());
  } else {
    require<UsageError>(job.format == OutputFormat::table || extension == ".json",
                        "--format {} writes JSON, so -o must end in .json, got {}", get_format_name(job.format),
                        job.output.string());
    RecordWriter::get_format(job.output);
  }
  require<UsageError>(
      job.base_url.empty() || job.format == OutputFormat::iiif || job.format == OutputFormat::label_studio,
      "--base-url needs --format iiif or label-studio");
  require<UsageError>(
      job.base_url.empty() || (is_http_url(job.base_url) && job.base_url.find_first_of(" #") == std::string::npos),
      "--base-url is {}, expected an http or https address without spaces or a fragment", job.base_url);
  if (!job.gallery.empty()) Page::check_name(job.gallery);
}

PredictSummary run_job(const PredictJob& job, const ModelFile& model, const Predictor& predictor, Observer& observer) {
  require<UsageError>(job.draw_directory.empty() || predictor.has_boxes(),
                      "--draw needs a detector, and {} is a classifier", job.model.string());
  for (size_t index = 0; job.format == OutputFormat::xmp && index < job.images.size(); ++index) {
    require<UsageError>(!job.images[index].iiif,
                        "--format xmp needs local image files; for images from IIIF, use --format iiif");
  }
  return PredictionRunner(job, model, predictor, observer).run();
}

}  // namespace

PredictSummary predict(const PredictJob& job, const Runtime& runtime, Observer& observer) {
  check_output_names(job);
  const ModelFile model = read_model(job.model);
  return run_job(job, model, Predictor(model, runtime, observer, job.backbone), observer);
}

ImageList open_predict_inputs(const PredictRequest& request, const ModelFile& model, Observer& observer) {
  const int short_edge = std::max(kDefaultIiifShortEdge, static_cast<int>(model.get_integer("size", 1, 1 << 14)));
  const fs::path &first = request.inputs.front(), &excluded = request.job.draw_directory;
  if (!request.image_directory.empty() || !request.split.empty() ||
      (get_extension(first) == ".json" && !is_iiif(first))) {
    require<UsageError>(request.inputs.size() == 1,
                        "IMAGES must be one dataset, or any number of images and directories");
    return ImageList(open_dataset(first, {request.image_directory, request.split, {}, excluded, short_edge}, observer));
  }
  ImageList images;
  for (const fs::path& input : request.inputs) images.add(input, excluded, &observer, short_edge);
  return images;
}

PredictResult run_predict(const PredictRequest& request, const Runtime& runtime, Observer& observer) {
  const Stopwatch stopwatch;
  PredictJob job = request.job;
  require<UsageError>(!request.inputs.empty(), "IMAGES is empty");
  for (const fs::path& input : request.inputs) {
    std::error_code ignored;
    require<UsageError>(job.format == OutputFormat::xmp || !fs::equivalent(input, job.output, ignored),
                        "{} is both an input and the output", input.string());
  }
  check_output_names(job);
  const ClassList kept_classes = read_class_list(job.classes);
  job.classes = get_class_names(kept_classes);
  ModelFile model = read_model(job.model);
  write_class_details(kept_classes, model);
  const Predictor predictor(model, runtime, observer, job.backbone);
  predictor.make_filter(get_display_options(job, predictor.has_boxes()));  // Rejects an option before any download.
  job.images = open_predict_inputs(request, model, observer);
  const PredictSummary summary = run_job(job, model, predictor, observer);
  return {summary, job.output, job.gallery, job.resume, stopwatch.seconds()};
}

}  // namespace impasto
