#include "data/iiif/iiif.h"

#include <random>
#include <regex>

#include "base/directory_walk.h"
#include "base/scoped_value.h"
#include "base/text.h"
#include "data/hub/download.h"
#include "data/iiif/downloads.h"
#include "data/image_list.h"
#include "tests/data/dataset_fixture.h"
#include "tests/data/mock_server.h"
#include "tests/support/environment.h"

namespace impasto::test {
namespace {

/// In all these documents, "~" stands for the server's URL.
std::string make_canvas_v3(const std::string& name, const std::string& body, const std::string& fragment = "") {
  return fmt::format(R"({{"id": "~/canvas/{0}", "type": "Canvas", "label": {{"de": ["-"], "en": ["{0}"]}},
    "width": 1200, "height": 800, "items": [{{"type": "AnnotationPage", "items": [
      {{"motivation": "painting", "target": "~/canvas/{0}{2}", "body": {1}}}]}}]}})",
                     name, body, fragment);
}

std::string make_manifest_v3(const Names& canvases) {
  return fmt::format(R"({{"@context": "http://iiif.io/api/presentation/3/context.json", "id": "~/manifest",
    "type": "Manifest", "label": {{"none": ["Album"]}}, "items": [{}]}})",
                     join_truncated(canvases, canvases.size()));
}

std::string make_body_v3(const std::string& name, const std::string& profile = "level1") {
  return fmt::format(R"({{"id": "~/{0}/full/max/0/default.jpg", "type": "Image", "width": 1200, "height": 800,
    "service": [{{"id": "~/{0}", "type": "ImageService3", "profile": "{1}"}}]}})",
                     name, profile);
}

std::string make_static_body(const std::string& id) { return fmt::format(R"({{"id": "{}", "type": "Image"}})", id); }

std::string make_manifest_v2(const std::string& name) {
  return fmt::format(
      R"({{"@id": "~/{0}.json", "@type": "sc:Manifest", "label": [{{"@value": "{0}", "@language": "en"}}],
    "sequences": [{{"canvases": [{{"@id": "~/canvas/{0}", "label": "f. 1r", "width": "600", "height": "900", "images": [
      {{"on": "~/canvas/{0}", "resource": {{"@id": "~/{0}.jpg", "@type": "dctypes:Image", "width": 600, "height": 900,
        "service": {{"@id": "~/{0}/", "profile": "http://iiif.io/api/image/2/level1.json"}}}}}}]}}]}}]}})",
      name);
}

/// A server with the given paths only, and an empty cache.
struct IiifFixture : DatasetFixture {
  IiifFixture() {
    environment.set("no_proxy", "*");
    environment.set("XDG_CACHE_HOME", directory / "cache");
  }

  std::string expand(const std::string& text) const { return std::regex_replace(text, std::regex("~"), server.url); }
  void serve_text(const std::string& path, const std::string& text) { routes[path].push_back({.body = expand(text)}); }
  void serve_image(const std::string& path, Size size = {48, 32}) {
    routes[path].push_back({.body = encode_jpeg(make_gradient_image(size))});
  }
  Dataset open_url(const std::string& path, int short_edge = 100) {
    return open_pictures(server.url + path, {}, &recorder, short_edge);
  }
  Names get_labels(const Dataset& dataset) const {
    Names labels;
    for (const Sample& sample : dataset.samples) labels.push_back(sample.iiif->label);
    return labels;
  }

  ScopedEnvironment environment;
  ScopedValue<std::chrono::duration<double>> retry_delay{get_initial_retry_delay(), std::chrono::duration<double>(0)};
  std::map<std::string, std::deque<Response>> routes;  ///< The last response of each path is repeated.
  MockServer server{[this](const std::string& path) {
    if (!routes.contains(path)) return Response{"404 Not Found"};
    const Response response = routes[path].front();
    if (routes[path].size() > 1) routes[path].pop_front();
    return response;
  }};
};

}  // namespace

TEST_CASE_METHOD(IiifFixture, "IIIF: a paged, nested and cyclic collection is read despite 429s and missing files") {
  environment.set("HF_TOKEN", "secret");
  serve_text("/top", R"({"@type": "sc:Collection", "first": "~/page1"})");
  routes["/page1"] = {{"429 Too Many Requests", "Retry-After: 0\r\n"}, {"503 Service Unavailable"}};
  serve_text("/page1", R"({"@type": "sc:Collection", "next": {"@id": "~/page2"},
    "manifests": [{"@id": "~/a.json"}, {"@id": "~/gone.json"}], "collections": [{"@id": "~/top"}]})");
  serve_text("/page2", R"({"type": "Collection", "next": "~/page1", "items": [{"id": "~/a.json", "type": "Manifest"},
    {"type": "Collection", "items": [{"id": "~/b.json", "type": "Manifest"}]}]})");
  serve_text("/a.json", make_manifest_v2("a"));
  serve_text("/b.json", make_manifest_v3({make_canvas_v3("lost", make_body_v3("lost")),
                                          make_canvas_v3("b", make_body_v3("b"), "#xywh=percent:10,0,50,25")}));
  routes["/a/full/100,/0/default.jpg"] = {{"429 Too Many Requests", "Retry-After: Wed, 21 Oct 2015 07:28:00 GMT\r\n"}};
  serve_image("/a/full/100,/0/default.jpg", {100, 150});
  serve_image("/b/full/150,/0/default.jpg", {150, 100});

  const Dataset dataset = open_url("/top");
  REQUIRE(get_labels(dataset) == Names{"a, f. 1r", "Album, b"});
  CHECK(get_display_name(dataset.samples[0]) == expand("~/a/full/full/0/default.jpg"));
  CHECK(read_image_size(dataset.samples[0].file) == Size{100, 150});
  const IiifSource& source = *dataset.samples[1].iiif;
  CHECK(Names{source.manifest_id, source.canvas_id} == Names{expand("~/manifest"), expand("~/canvas/b")});
  CHECK(source.canvas_size == Size{1200, 800});
  CHECK(source.canvas_region == Rect{120, 0, 600, 200});
  CHECK(recorder.skips == expand("~/gone.json: not found (HTTP 404)\n"
                                 "~/lost/full/max/0/default.jpg (Album, lost): not found (HTTP 404)\n"));
  CHECK_THAT(to_lower(server.take_requests()), !HasSubstring("secret") && !HasSubstring("authorization"));

  CHECK(open_url("/top").samples[1].file == dataset.samples[1].file);
  CHECK_THAT(server.take_requests(), HasSubstring("/b.json") && !HasSubstring("/b/full"));

  for (auto& [path, responses] : routes) responses = {{"503 Service Unavailable"}};
  CHECK(get_labels(open_url("/top")) == get_labels(dataset));
  CHECK_THAT(recorder.notes, HasSubstring("using the cached copy"));
}

TEST_CASE_METHOD(IiifFixture, "IIIF: the requested size is the smallest sufficient one that the service has") {
  const std::string v2 = R"("@context": "http://iiif.io/api/image/2/context.json", "width": 1200, "height": 800)";
  const std::string v3 = R"("type": "ImageService3", "width": 1200, "height": 800)";
  const std::string sizes = R"(, "sizes": [{"width": 600, "height": 400}, {"width": 75, "height": 50},
                                           {"width": 300, "height": 200}])";
  const auto [info, short_edge, expected_size] = GENERATE_COPY(table<std::string, int, std::string>({
      {v3 + R"(, "profile": "level0")" + sizes, 100, "300,200"},
      {v3 + R"(, "profile": "level0")" + sizes, 500, "max"},
      {v3 + R"(, "profile": "level0")", 100, "max"},
      {v3 + R"(, "profile": "level0", "extraFeatures": ["sizeByW"])", 100, "150,"},
      {v3 + R"(, "profile": "level2", "maxArea": 9600)", 100, "120,"},
      {v3 + R"(, "profile": "level2")", 900, "max"},
      {v3 + R"(, "profile": "level2")", 0, "max"},
      {v2 + R"(, "profile": ["http://iiif.io/api/image/2/level0.json"])" + sizes, 100, "300,"},
      {v2 + R"(, "profile": ["http://iiif.io/api/image/2/level1.json"])", 0, "full"},
      {v2 + R"(, "profile": ["http://iiif.io/api/image/2/level1.json", {"maxWidth": 600}])", 0, "600,"},
  }));
  serve_text("/m", make_manifest_v3({make_canvas_v3("a", make_body_v3("a", "level0"))}));
  serve_text("/a/info.json", "{" + info + "}");
  serve_image(fmt::format("/a/full/{}/0/default.jpg", expected_size));
  CHECK(open_url("/m", short_edge).samples.size() == 1);
  const std::string requests = server.take_requests();
  CHECK(requests.find("/a/full/") == requests.rfind("/a/full/"));
}

TEST_CASE_METHOD(IiifFixture, "IIIF: a manifest file may have static images, choices, crops and other media") {
  const std::string choice = fmt::format(R"({{"type": "Choice", "items": [{}, {}]}})",
                                         make_static_body("~/visible light.png"), make_static_body("~/x-ray.png"));
  const std::string crop = fmt::format(R"({{"type": "SpecificResource", "source": {},
    "selector": {{"type": "ImageApiSelector", "region": "1,2,30,40"}}}})",
                                       make_body_v3("c"));
  add_file("manifest",
           "\xEF\xBB\xBF" + expand(make_manifest_v3({make_canvas_v3("choice", choice), make_canvas_v3("crop", crop),
                                                     make_canvas_v3("sound", R"({"id": "~/a.mp3", "type": "Sound"})"),
                                                     make_canvas_v3("login", make_static_body("~/login.jpg"))})));
  serve_image("/visible%20light.png");
  serve_image("/c/1,2,30,40/max/0/default.jpg");
  serve_text("/login.jpg", "<html>Log in</html>");
  CHECK(get_labels(open("manifest")) == Names{"Album, choice", "Album, crop"});
  CHECK_THAT(recorder.skips, HasSubstring("(Album, sound): the canvas has no image") &&
                                 HasSubstring("/login.jpg (Album, login): ") && !HasSubstring("cache"));
  CHECK(list_files(directory / "cache", [](const fs::path&) { return true; }).size() == 2);

  add_images({"local/1.jpg"});
  ImageList list;
  for (const char* name : {"local", "manifest", "local"}) list.add(directory / name);
  REQUIRE(list.size() == 4);
  CHECK(list[2].iiif->label == "Album, crop");
  CHECK(list[3].name == "1.jpg");
}

TEST_CASE_METHOD(IiifFixture, "IIIF: a manifest cannot refer to a local file, or name one to write") {
  add_images({"private.jpg"});
  const std::string file = directory / "private.jpg";
  add_file("inner.json", expand(make_manifest_v2("inner")));
  serve_image("/inner/full/448,/0/default.jpg");
  routes["/redirect.jpg"] = {{"302 Found", "Location: file://" + file + "\r\n"}};
  serve_image("/good.jpg");
  Names canvases{make_canvas_v3("../..", make_static_body("~/x/../../../../good.jpg"))};
  for (const std::string& id : Names{"file://" + file, "FILE:" + file, file, "private.jpg", "~/redirect.jpg"})
    canvases.push_back(make_canvas_v3("bad", make_static_body(id)));
  add_file("collection.json", expand(fmt::format(R"({{"type": "Collection", "items": [{}, {{"id": "inner.json"}},
    {{"id": "file://{}"}}]}})",
                                                 make_manifest_v3(canvases), (directory / "inner.json").string())));
  const Dataset dataset = open("collection.json");
  REQUIRE(dataset.samples.size() == 1);
  CHECK(is_within(fs::canonical(dataset.samples[0].file), fs::canonical(directory / "cache/impasto/iiif")));
  CHECK_THAT(dataset.samples[0].name, Catch::Matchers::StartsWith("Album/_.._..-"));
  CHECK(std::ranges::count(recorder.skips, '\n') == 7);
}

TEST_CASE_METHOD(IiifFixture, "IIIF: an address that is no manifest fails with the cause") {
  serve_text("/page", "<!DOCTYPE html>");
  serve_text("/info.json", R"({"type": "ImageService3"})");
  serve_text("/truncated", R"({"type": "Manif)");
  serve_text("/lost", make_manifest_v2("lost"));
  routes["/private"] = {{"401 Unauthorized"}};
  routes["/busy"] = {{"429 Too Many Requests", "Retry-After: 86400\r\n"}};
  const auto [path, cause] = GENERATE(table<std::string, std::string>({
      {"/absent", "not found (HTTP 404)"},
      {"/page", "expected a IIIF manifest or collection, got a web page"},
      {"/info.json", "expected a IIIF Manifest or Collection, got the type \"ImageService3\""},
      {"/truncated", "not valid UTF-8 JSON"},
      {"/lost", "none of its 1 images can be downloaded"},
      {"/private", "access is restricted (HTTP 401)"},
      {"/busy", "the server returned HTTP 429, and asks for a delay of over 10 minutes"},
  }));
  CHECK_THROWS_WITH(open_url(path), HasSubstring(server.url + path + ": " + cause));
}

TEST_CASE_METHOD(IiifFixture, "IIIF: an endless chain of pages and a server that is down end quickly") {
  SECTION("endless pages") {
    const MockServer endless([&](const std::string& path) {
      return Response{.body = fmt::format(R"({{"type": "Collection", "next": "{}{}x"}})", endless.url, path)};
    });
    CHECK_THROWS_WITH(open_pictures(endless.url + "/"), HasSubstring("1000 consecutive pages or levels list no image"));
  }
  SECTION("server down") {
    Names canvases;
    for (int index = 0; index < 50; ++index) {
      canvases.push_back(make_canvas_v3("page", make_static_body(fmt::format("~/{}.jpg", index))));
      routes[fmt::format("/{}.jpg", index)] = {{"502 Bad Gateway"}};
    }
    serve_text("/m", make_manifest_v3(canvases));
    CHECK_THROWS_WITH(open_url("/m"), HasSubstring("none of its 50 images"));
    CHECK_THAT(server.take_requests(), !HasSubstring("/49.jpg"));
  }
}

TEST_CASE_METHOD(IiifFixture, "IIIF: a correction of an image gives the same cached file as its manifest") {
  serve_text("/m", make_manifest_v2("a"));
  serve_text("/a/info.json", R"({"profile": "http://iiif.io/api/image/2/level1.json", "width": 600, "height": 900})");
  serve_image("/a/full/448,/0/default.jpg");
  const Sample image = open_url("/m", kDefaultIiifShortEdge).samples.at(0);
  if (GENERATE(false, true)) fs::remove_all(directory / "cache");
  add_file("c.csv", expand("file,class,correction\n~/gone.jpg,dog,added\n" + get_display_name(image) + ",cat,added\n"));
  const Dataset corrections = open("c.csv");
  REQUIRE(corrections.samples.size() == 1);
  CHECK((corrections.samples[0].file == image.file && path_exists(image.file)));
  CHECK(corrections.classes[corrections.samples[0].label] == "cat");
  CHECK(corrections.usage.count_unused() == 1);
}

TEST_CASE("IIIF: a scaled request keeps within the service's limits, and is sufficient if they allow") {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the test is reproducible
  const auto sample_length = [&](int max_length) { return std::uniform_int_distribution(1, max_length)(random); };
  for (int trial = 0; trial < 2000; ++trial) {
    const Size size{sample_length(5000), sample_length(5000)};
    const int short_edge = sample_length(1000), limit = 5000 / sample_length(5);
    const iiif::ImageService service{.version = 3, .can_scale = true, .full_size = size, .max_width = 1.0 * limit};
    const std::string parameter = service.make_scaled_url(short_edge).substr(std::string_view("/full/").size());
    const double width = parameter.starts_with("max") ? size.width : std::stoi(parameter);
    const double height = width * size.height / size.width;
    const bool is_largest = width == size.width || std::max(width + 1, (width + 1) * height / width) >= limit;
    CAPTURE(size.width, size.height, short_edge, limit, parameter);
    REQUIRE((width <= size.width && (width == 1 || std::max(width, height) <= limit + 1e-6)));
    REQUIRE((std::min(width, height) >= short_edge - 1e-6 || is_largest));
    REQUIRE(std::min(width - 1, (width - 1) * height / width) < short_edge);
  }
}

}  // namespace impasto::test
