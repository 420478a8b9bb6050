// One reader per dataset format; read_dataset() selects among them. Detection readers fill Sample::ground_truth, from
// which open_dataset() derives Sample::annotations.
#pragma once

#include "data/readers/read_log.h"

namespace impasto {

/// Formats with one file per image are detected from this many files, since some may be empty or unrelated.
inline constexpr int kMaxProbedFileCount = 100;

/// Detects the format of the file or directory `path` and reads it.
Dataset read_dataset(const fs::path& path, const DataOptions& options, ReadLog& log);

/// Accepts a JSON file, or a directory with a COCO file at its top level or in annotations/.
bool is_coco(const fs::path& path);
Dataset read_coco(const fs::path& path, const DataOptions& options, ReadLog& log);

/// Accepts a directory with VOC XML files, or one of its image set lists.
bool is_voc(const fs::path& path);
bool is_voc_file(const fs::path& file);
Dataset read_voc(const fs::path& path, const DataOptions& options, ReadLog& log);

/// Accepts a YAML file, a directory with YOLO labels, or a directory or list of the corresponding images.
bool is_yolo(const fs::path& path);
bool is_yolo_label_file(const fs::path& file);
Dataset read_yolo(const fs::path& path, const DataOptions& options, ReadLog& log);

/// Reads CVAT's XML for images or for video, version 1.1.
bool is_cvat_file(const fs::path& file);
Dataset read_cvat(const fs::path& file, const DataOptions& options, ReadLog& log);

/// Reads one of LabelMe's JSON files, or all of them under a directory.
bool is_labelme_file(const fs::path& file);
Dataset read_labelme(const fs::path& path, const DataOptions& options, ReadLog& log);

/// Reads Label Studio's JSON or JSON-MIN export.
bool is_label_studio_file(const fs::path& file);
Dataset read_label_studio(const fs::path& file, const DataOptions& options, ReadLog& log);

/// Reads a text file with a path and a label or boxes on each line.
Dataset read_list(const fs::path& file, const DataOptions& options, ReadLog& log);

/// Reads a CSV file of classes or boxes.
Dataset read_table(const fs::path& file, const DataOptions& options, ReadLog& log);

/// Reads the table of corrections that the gallery saves.
bool is_corrections_table(const fs::path& file);
Dataset read_corrections_table(const fs::path& file, const DataOptions& options, ReadLog& log);

/// Labels each image by its top-level subdirectory, below any directory that contains all images. Returns Labels::none
/// if an image is directly in `root` or the subdirectories are splits.
Dataset read_class_directories(const fs::path& root, const DataOptions& options, ReadLog& log);

}  // namespace impasto
