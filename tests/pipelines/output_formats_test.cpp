// The structure of the outputs of --format. tests/oracle/test_outputs.py checks them with the formats' own tools.
#include <nlohmann/json.hpp>

#include "base/directory_walk.h"
#include "base/json.h"
#include "base/text.h"
#include "data/iiif/iiif_source.h"
#include "models/detection/faster_rcnn.h"
#include "pipelines/inference/detector_file.h"
#include "pipelines/inference/formats/formats.h"
#include "pipelines/inference/formats/xmp_document.h"
#include "pipelines/predict.h"
#include "tests/support/catch.h"
#include "tests/support/images.h"
#include "tests/support/recording_observer.h"
#include "tests/support/scratch.h"

namespace impasto::test {
namespace {

using Keywords = std::vector<std::string>;

constexpr const char* kUri = "http://vocab.getty.edu/aat/300250148";
const Detection kHorse{{12, 8, 36, 16}, 0, 0.75F}, kBoat{{0, 0, 24, 32}, 1, 0.5F};

std::string make_packet(const std::string& descriptions) {
  return R"(<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#")"
         R"( xmlns:d="http://purl.org/dc/elements/1.1/" xmlns:dc="urn:other">)" +
         descriptions + "</r:RDF></x:xmpmeta>";
}

Keywords read_keywords(const fs::path& sidecar) {
  XmpDocument document(read_file(sidecar));
  Keywords keywords;
  for (const pugi::xml_node item : document.get_items({"http://purl.org/dc/elements/1.1/", "dc", "subject"}))
    keywords.push_back(XmpDocument::get_text(item));
  return keywords;
}

/// Runs a writer on art/a b.jpg, which is 48 x 32, and on any further inputs, with the same predictions for each.
struct FormatFixture {
  FormatFixture() {
    write_image(image, make_gradient_image());
    job.images.add(art);
  }

  void write(decltype(make_coco_writer) make_writer, bool has_boxes, const std::vector<Detection>& accepted) {
    const PredictionFilter filter = PredictionFilter::for_boxes({}, classes, 0);
    const auto writer = make_writer({job, job.output, classes, filter, has_boxes, recorder});
    for (size_t index = 0; index < job.images.size(); ++index) writer->add(job.images[index], {accepted});
    writer->commit();
  }
  Json write_json(decltype(make_coco_writer) make_writer, bool has_boxes, const std::vector<Detection>& accepted) {
    write(make_writer, has_boxes, accepted);
    return Json::parse(read_file(job.output));
  }

  ScratchDirectory scratch;
  fs::path art = scratch / "art", image = art / "a b.jpg", sidecar = art / "a b.jpg.xmp";
  ClassList classes{{"horse", {}, kUri}, {"<boat> & \"ship\""}};
  PredictJob job{.output = scratch / "out.json"};
  RecordingObserver recorder;
};

struct XmpFixture : FormatFixture {
  XmpFixture() { job.output = art; }
  void write_tags(const std::vector<Detection>& tags) { write(make_xmp_writer, false, tags); }
};

}  // namespace

TEST_CASE_METHOD(FormatFixture, "A COCO dataset reads back, with distinct names for images of several directories") {
  write_image(scratch / "more/a b.jpg", make_gradient_image());
  job.images.add(scratch / "more");
  const Json json = write_json(make_coco_writer, true, {kHorse, kBoat});
  CHECK(json["categories"][0]["identifier"] == kUri);
  CHECK(json["images"][1]["file_name"] == "more/a b.jpg");
  CHECK(json["annotations"][3]["score"] == 0.5);
  const Dataset data = open_dataset(job.output, {}, recorder);
  CHECK(data.classes == get_class_names(classes));
  CHECK(data.samples.at(1).ground_truth.at(0).rect == Rect{12, 8, 24, 8});

  CHECK(write_json(make_coco_writer, false, {kHorse})["annotations"][0]["bbox"] == Json{0, 0, 48, 32});
  CHECK(write_json(make_coco_writer, false, {})["annotations"].empty());
}

TEST_CASE_METHOD(FormatFixture, "Label Studio tasks have percentages, scores and a labeling configuration") {
  job.format = OutputFormat::label_studio;
  const Json task = write_json(make_label_studio_writer, true, {kHorse})[0];
  CHECK(task["data"]["image"] == "/data/local-files/?d=art/a%20b.jpg");
  const Json& result = task["predictions"][0]["result"][0];
  CHECK(result["value"] ==
        R"({"x": 25, "y": 25, "width": 50, "height": 25, "rotation": 0, "rectanglelabels": ["horse"]})"_json);
  CHECK((result["score"] == 0.75 && result["meta"]["text"][0] == kUri));
  CHECK_THAT(read_file(scratch / "out.config.xml"), HasSubstring("<Label value=\"&lt;boat&gt; &amp; &quot;ship"));

  const Json prediction = write_json(make_label_studio_writer, false, {kHorse, kBoat})[0]["predictions"][0];
  CHECK(prediction["result"][0]["value"]["choices"] == Json(get_class_names(classes)));
  CHECK(prediction["score"] == 0.5);
}

TEST_CASE_METHOD(FormatFixture, "Web Annotations target the image's URL, or its canvas in canvas coordinates") {
  job.base_url = "https://example.org/x";
  const Json annotation = write_json(make_iiif_writer, true, {kHorse})["items"][0];
  CHECK(annotation["id"] == "https://example.org/x/out.json#1");
  CHECK(annotation["target"] == "https://example.org/x/art/a%20b.jpg#xywh=12,8,24,8");
  CHECK((annotation["body"][0]["value"] == "horse" && annotation["body"][1]["source"] == kUri));

  const auto source = std::make_shared<IiifSource>(IiifSource{.canvas_id = "https://example.org/c"});
  job.images = ImageList({.samples = {{.file = image, .iiif = source}}});
  const auto get_target = [&](bool has_boxes) -> std::string {
    return write_json(make_iiif_writer, has_boxes, {kHorse})["items"][0]["target"];
  };
  CHECK(get_target(true) == "https://example.org/c#xywh=percent:25,25,50,25");
  source->canvas_size = {480, 320};
  source->canvas_region = Rect::from_size(source->canvas_size);
  CHECK(get_target(false) == "https://example.org/c");
  source->canvas_region = {100, 10, 96, 64};
  CHECK(get_target(true) == "https://example.org/c#xywh=124,26,48,16");
  CHECK(get_target(false) == "https://example.org/c#xywh=100,10,96,64");
}

TEST_CASE_METHOD(XmpFixture, "A sidecar keeps a person's keywords and other fields, in any RDF form") {
  for (const char* subject : {
           R"(<r:Description><d:subject><r:Bag><r:li>mine</r:li></r:Bag></d:subject></r:Description>)",
           R"(<r:Description d:subject="mine"/>)",
           R"(<r:Description><d:subject>mi<!-- a --><![CDATA[ne]]></d:subject></r:Description>)",
           R"(<r:Description><subject xmlns="http://purl.org/dc/elements/1.1/"><r:Seq>
                <r:li r:parseType="Resource"><r:value>mine</r:value></r:li></r:Seq></subject></r:Description>)",
       }) {
    CAPTURE(subject);
    write_file(sidecar, make_packet(R"(<r:Description dc:a="1&#10;2"><dc:subject>x&#13;</dc:subject></r:Description>)" +
                                    std::string(subject)));
    write_tags({kHorse, kBoat});
    CHECK(read_keywords(sidecar) == Keywords{"mine", "horse", classes[1].name});
    const std::string packet = read_file(sidecar);
    CHECK_THAT(packet, HasSubstring(R"(dc:a="1&#10;2")") && HasSubstring("<dc:subject>x&#xD;<") && HasSubstring(kUri));
    write_tags({kHorse, kBoat});
    CHECK(read_file(sidecar) == packet);
    write_tags({});
    CHECK(read_keywords(sidecar) == Keywords{"mine"});
    CHECK_THAT(read_file(sidecar), !HasSubstring("horse") && !HasSubstring(kUri));
  }
}

TEST_CASE_METHOD(XmpFixture, "A rerun replaces only Impasto's keywords of the same kind and classes") {
  write_tags({});
  CHECK(!path_exists(sidecar));
  SECTION("a person had the keyword first") {
    write_file(sidecar, make_packet(R"(<r:Description d:subject="Horse"/>)"));
    write_tags({kHorse});
    write_tags({});
    CHECK(read_keywords(sidecar) == Keywords{"Horse"});
  }
  SECTION("a person removed the keyword") {
    write_tags({kHorse});
    std::string packet = read_file(sidecar);
    const size_t start = packet.find("<dc:subject>");
    write_file(sidecar, packet.erase(start, packet.find("</dc:subject>") + 13 - start));
    for (int repeat = 0; repeat < 2; ++repeat) write_tags({kHorse, kBoat});
    CHECK(read_keywords(sidecar) == Keywords{classes[1].name});
  }
  SECTION("other classes") {
    write_tags({kHorse});
    classes = {{"dog"}};
    write_tags({{.score = 1}});
    CHECK(read_keywords(sidecar) == Keywords{"horse", "dog"});
    job.overwrite = true;
    write_tags({{.score = 1}});
    CHECK(read_keywords(sidecar) == Keywords{"dog"});
  }
  SECTION("boxes, which are relative to the stored pixels") {
    write_file(image, insert_exif_orientation(encode_jpeg(make_gradient_image({32, 48})), 6));
    write_tags({kBoat});
    write(make_xmp_writer, true, {{{12, 0, 36, 8}, 0, 0.75F}});
    CHECK(read_keywords(sidecar) == Keywords{classes[1].name, "horse"});
    CHECK_THAT(read_file(sidecar), HasSubstring("rbX>0.000000") && HasSubstring("rbY>0.250000") &&
                                       HasSubstring("rbW>0.250000") && HasSubstring("rbH>0.500000"));
    write(make_xmp_writer, true, {});
    CHECK(read_keywords(sidecar) == Keywords{classes[1].name});
    CHECK_THAT(read_file(sidecar), !HasSubstring("ImageRegion"));
  }
}

TEST_CASE_METHOD(XmpFixture, "Each image has its own sidecar") {
  const std::string packet = make_packet(R"(<r:Description d:subject="mine"/>)");
  write_file(art / "a b.xmp", packet);
  SECTION("NAME.xmp is updated if it can only be the image's, and keeps its permissions") {
    const fs::perms permissions = fs::perms::owner_read | fs::perms::owner_write;
    fs::permissions(art / "a b.xmp", permissions);
    write_tags({kHorse});
    CHECK(list_directory(art) == Keywords{"a b.jpg", "a b.xmp"});
    CHECK(read_keywords(art / "a b.xmp") == Keywords{"mine", "horse"});
    CHECK(fs::status(art / "a b.xmp").permissions() == permissions);
  }
  SECTION("images that share a stem") {
    write_image(art / "a b.png", make_gradient_image());
    job.images.add(art / "a b.png");
    write_tags({kHorse});
    CHECK(list_directory(art) == Keywords{"a b.jpg", "a b.jpg.xmp", "a b.png", "a b.png.xmp", "a b.xmp"});
    CHECK(read_file(art / "a b.xmp") == packet);
  }
  SECTION("a sidecar in another directory starts from the one next to the image") {
    fs::create_directory(job.output = scratch / "sidecars");
    write_tags({kHorse});
    CHECK(read_keywords(job.output / "a b.xmp") == Keywords{"mine", "horse"});
    CHECK(read_file(art / "a b.xmp") == packet);
  }
}

TEST_CASE_METHOD(XmpFixture, "A sidecar that cannot be updated without loss is reported and left unchanged") {
  const std::string valid = make_packet("");
  for (const std::string& bytes : {valid.substr(0, 90), valid + "note", "<!DOCTYPE x>" + valid, std::string("<html/>"),
                                   read_file(image), make_packet("<r:Description dc:a=\"caf\xE9\"/>"),
                                   make_packet(R"(<r:Description><d:subject r:resource="urn:a"/></r:Description>)")}) {
    write_file(sidecar, bytes);
    CHECK_THROWS_WITH(write_tags({kHorse}), HasSubstring("a b.jpg.xmp: the sidecar was left unchanged"));
    CHECK((read_file(sidecar) == bytes));
  }
  write_file(sidecar, valid);
  fs::permissions(sidecar, fs::perms::owner_read);
  CHECK_THROWS_WITH(write_tags({kHorse}), HasSubstring("read-only"));
}

TEST_CASE_METHOD(FormatFixture, "A detector's default threshold is low only for COCO results and jobs that began so") {
  FasterRcnn network({.architecture = "resnet18",
                      .class_count = 3,
                      .pyramid_width = 16,
                      .head_width = 16,
                      .min_anchor_size = 16,
                      .proposal_count = 20,
                      .max_detection_count = 10});
  network.initialize(0, Device::cpu);  // Its scores are near 1 / 4.
  make_detector_file(network, {.classes = {"a", "b", "c"}, .category_ids = {1, 2, 3}}, {32, 64})
      .write(job.model = scratch / "model.safetensors");
  CHECK(predict(job, {}, recorder).empty_count == 0);
  job.output = scratch / "default.csv";
  CHECK(predict(job, {}, recorder).empty_count == 1);

  job.output = scratch / "low.csv";
  job.min_confidence = 0;
  job.top_k = 2;
  predict(job, {}, recorder);
  fs::remove(job.output);
  job.min_confidence.reset();
  job.resume = true;
  CHECK(predict(job, {}, recorder).resumed_count == 1);
  CHECK(read_lines(job.output).size() == 3);

  job.format = OutputFormat::xmp;
  CHECK_THROWS_WITH(predict(job, {}, recorder), HasSubstring("-o must be a directory"));
  job.format = OutputFormat::coco;
  CHECK_THROWS_WITH(predict(job, {}, recorder), HasSubstring("-o must end in .json"));
}

}  // namespace impasto::test
