#include "data/iiif/iiif.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/checksum.h"
#include "base/directory_walk.h"
#include "base/text.h"
#include "data/iiif/downloads.h"
#include "data/image/image_file.h"
#include "data/readers/paths.h"
#include "distributed/host_collectives.h"
#include "distributed/serializer.h"

namespace impasto {
namespace {

using iiif::CanvasImage;
using iiif::Client;
using iiif::Document;
using iiif::DownloadError;

constexpr size_t kMaxDocumentCount = 1'000'000, kMaxImageCount = 2'000'000;
/// Ends a server's endless chain of pages or collections that never lists a manifest.
constexpr int kMaxEmptyLevelCount = 1000;

/// Lists the images of a manifest or collection, breadth-first. Each document and each painting is taken once.
class CollectionWalker {
 public:
  CollectionWalker(const fs::path& location, Client& client, Observer& observer)
      : location_(location), client_(client), observer_(observer) {}

  std::vector<CanvasImage> list_images() {
    if (is_http_url(location_)) {
      links_ = {location_};
      known_links_.insert(location_);
      read_level(true);
    } else {
      add_document(iiif::read_document(location_));
    }
    for (int empty_level_count = 0; !links_.empty(); read_level(false)) {
      empty_level_count = std::exchange(has_new_content_, false) ? 0 : empty_level_count + 1;
      require(empty_level_count <= kMaxEmptyLevelCount,
              "{}: {} consecutive pages or levels list no image; that is the limit", location_, kMaxEmptyLevelCount);
    }
    return std::move(images_);
  }

 private:
  void read_level(bool is_root) {
    const std::vector<std::string> urls = std::exchange(links_, {});
    std::vector<Document> documents(urls.size());
    std::atomic<size_t> image_count = images_.size();
    client_.run_jobs("reading manifests", urls.size(), [&](size_t index, HttpSession& session) {
      try {
        documents[index] = iiif::download_document(urls[index], client_, session, observer_);
      } catch (const DownloadError& error) {
        require(!is_root, "{}: {}", location_, error.what());
        documents[index].errors = {fmt::format("{}: {}", urls[index], error.what())};
      }
      require((image_count += documents[index].images.size()) <= kMaxImageCount,
              "{}: the collection exceeds the limit of {} images", location_, kMaxImageCount);
    });
    for (Document& document : documents) add_document(std::move(document));
  }

  void add_document(Document document) {
    for (const std::string& error : document.errors) observer_.skipped(error);
    for (CanvasImage& image : document.images) {
      if (!known_paintings_.insert(image.source.canvas_id + ' ' + image.source.url).second) continue;
      images_.push_back(std::move(image));
      has_new_content_ = true;
    }
    for (std::string& link : document.links) {
      if (known_links_.insert(link).second) links_.push_back(std::move(link));
    }
    require(known_links_.size() <= kMaxDocumentCount, "{}: the collection exceeds the limit of {} manifests and pages",
            location_, kMaxDocumentCount);
  }

  std::string location_;
  Client& client_;
  Observer& observer_;
  std::vector<CanvasImage> images_;
  std::vector<std::string> links_;  ///< The next level.
  std::unordered_set<std::string> known_links_, known_paintings_;
  bool has_new_content_ = false;
};

/// Downloads each distinct URL once, and returns the cause of each failure by URL.
std::unordered_map<std::string, std::string> download_images(const std::vector<CanvasImage>& images, int short_edge,
                                                             Client& client) {
  std::unordered_set<std::string_view> urls;
  std::vector<const CanvasImage*> distinct_images;
  for (const CanvasImage& image : images) {
    if (urls.insert(image.source.url).second) distinct_images.push_back(&image);
  }
  std::unordered_map<std::string, std::string> errors;
  std::mutex mutex;
  client.run_jobs("downloading images", distinct_images.size(), [&](size_t index, HttpSession& session) {
    try {
      iiif::download_image(*distinct_images[index], short_edge, client, session);
    } catch (const DownloadError& error) {
      const std::lock_guard lock(mutex);
      errors.emplace(distinct_images[index]->source.url, error.what());
    }
  });
  return errors;
}

/// Calls `visit` with each field of `image` that the other ranks need.
void visit_shared_fields(CanvasImage& image, const auto& visit) {
  auto& [url, label, manifest_id, canvas_id, canvas_size, canvas_region] = image.source;
  for (std::string* text :
       {&url, &label, &manifest_id, &canvas_id, &image.manifest_label, &image.canvas_label, &image.resource_id})
    visit(*text);
  visit(canvas_size);
  visit(canvas_region);
}

void broadcast_images(std::vector<CanvasImage>& images) {
  std::string bytes;
  for (CanvasImage& image : images)
    visit_shared_fields(image, [&]<class T>(const T& field) { Serializer<T>::write(field, bytes); });
  images.resize(broadcast(images.size()));
  bytes = all_gather_strings(bytes).front();
  const char* next = bytes.data();
  for (CanvasImage& image : images)
    visit_shared_fields(image, [&]<class T>(T& field) { field = Serializer<T>::read(next); });
}

/// Returns those of `list_images`'s images that are available, on all ranks. The root rank lists and downloads them.
std::vector<CanvasImage> fetch_images(const std::function<std::vector<CanvasImage>(Client&)>& list_images,
                                      int short_edge, Observer& observer) {
  Client client(observer);
  std::vector<CanvasImage> images;
  run_on_root_rank([&] {
    images = list_images(client);
    const auto errors = download_images(images, short_edge, client);
    std::erase_if(images, [&](const CanvasImage& image) {
      const IiifSource& source = image.source;
      if (!errors.contains(source.url)) return false;
      observer.skipped(fmt::format("{}{}: {}", source.url, source.label.empty() ? "" : " (" + source.label + ")",
                                   errors.at(source.url)));
      return true;
    });
  });
  if (!get_process_group().is_distributed) return images;
  broadcast_images(images);
  if (!is_root_rank() && get_process_group().local_rank == 0) {  // Another host may have a cache of its own.
    for (const auto& [url, error] : download_images(images, short_edge, client)) fail("{}: {}", url, error);
  }
  barrier();
  return images;
}

/// The name is MANIFEST/CANVAS-CHECKSUM.jpg, after their labels. Output files are named after it.
Sample make_sample(CanvasImage image, int short_edge) {
  const IiifSource& source = image.source;
  const auto make_component = [](const std::string& label) {
    return iiif::to_path_component(label.empty() ? "untitled" : label);
  };
  return {
      .file = iiif::get_cached_image_path(source.url, short_edge),
      .name = fmt::format("{}/{}-{:.12}{}", make_component(image.manifest_label), make_component(image.canvas_label),
                          format_checksum(compute_checksum(source.canvas_id + ' ' + source.url)),
                          iiif::get_image_extension(source.url)),
      .iiif = std::make_shared<IiifSource>(std::move(image.source))};
}

}  // namespace

bool is_http_url(const fs::path& location) {
  const std::string prefix = to_lower(location.native().substr(0, 8));
  return prefix.starts_with("http://") || prefix.starts_with("https://");
}

bool is_iiif(const fs::path& location) {
  if (is_http_url(location)) return true;
  if (has_image_extension(location)) return false;
  std::string text = read_file_prefix(location);
  const size_t start = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start == std::string::npos || text[start] != '{') return false;
  std::erase(text, '\\');  // PHP escapes slashes.
  return text.contains("iiif.io/api/presentation/") || text.contains("\"sc:Manifest\"") ||
         text.contains("\"sc:Collection\"") || (text.contains("\"Manifest\"") && text.contains("\"items\""));
}

Dataset open_iiif(const fs::path& location, int short_edge, Observer& observer) {
  size_t listed_count = 0;
  const auto list_images = [&](Client& client) {
    std::vector<CanvasImage> images = CollectionWalker(location, client, observer).list_images();
    require(!images.empty(), "{}: the manifest or collection lists no usable image", location.string());
    listed_count = images.size();
    return images;
  };
  Dataset dataset;
  for (CanvasImage& image : fetch_images(list_images, short_edge, observer))
    dataset.samples.push_back(make_sample(std::move(image), short_edge));
  listed_count = broadcast(listed_count);
  require(!dataset.samples.empty(), "{}: none of its {} images can be downloaded", location.string(), listed_count);
  return dataset;
}

std::vector<Sample> download_iiif_images(const std::vector<std::string>& urls, int short_edge, Observer& observer) {
  if (urls.empty()) return {};
  const auto list_images = [&](Client& /*client*/) {
    std::vector<CanvasImage> images(urls.size());
    for (auto&& [image, url] : std::views::zip(images, urls)) image.source.url = url;
    return images;
  };
  std::vector<CanvasImage> available = fetch_images(list_images, short_edge, observer);
  std::vector<Sample> samples(urls.size());
  for (auto next = available.begin(); auto&& [sample, url] : std::views::zip(samples, urls)) {
    if (next != available.end() && next->source.url == url) sample = make_sample(std::move(*next++), short_edge);
  }
  return samples;
}

}  // namespace impasto
