#include "autograd/ops.h"
#include "pipelines/adapt.h"
#include "pipelines/methods/classification/classifier_method.h"
#include "pipelines/train_stylizer.h"
#include "tests/support/art.h"
#include "tests/support/blocks.h"
#include "tests/support/catch.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

using Labels = Dataset::Labels;

Recipe parse_recipe(const std::string& text) { return Recipe::parse(text, "test"); }

void check_defaults(const RecipeSchema& schema) {
  for (const RecipeKey& key : schema.keys()) {
    INFO(key.name);
    CHECK_FALSE(key.description.empty());
    if (const auto* number = std::get_if<double>(&key.default_value)) CHECK_NOTHROW(key.validate(*number));
    if (const auto* text = std::get_if<std::string>(&key.default_value)) CHECK_NOTHROW(key.validate(*text));
    if (const auto* by_choice = std::get_if<DefaultByChoice>(&key.default_value)) {
      for (const std::string& choice : schema.get_key(by_choice->key).choices)
        CHECK_NOTHROW(key.validate(by_choice->values.at(choice)));
    }
  }
}

/// Returns a recipe with those of `values` whose keys are in `schema`.
Recipe select_keys(const std::map<std::string, Recipe::Value>& values, const RecipeSchema& schema) {
  Recipe recipe;
  for (const auto& [key, value] : values) {
    if (schema.find_key(key) != nullptr) recipe.set(key, value);
  }
  return recipe;
}

/// A method that is defined outside the library.
class ConfidencePenalty : public ClassifierMethod {
 public:
  explicit ConfidencePenalty(const AdaptJob& job) : ClassifierMethod(job), weight_(job.recipe.get_float("penalty")) {}

  TensorMap make_batch(int64_t step) const override {
    TensorMap batch;
    photos_.sample(batch, "real", step, batch_size_);
    return batch;
  }

  std::vector<Phase> make_phases() override {
    return {make_training_phase([this](const TensorMap& inputs) -> Losses {
      const Variable embeddings = embed_augmented({inputs.at("real.pixels")}, inputs);
      return {{"class", compute_class_loss(embeddings, inputs.at("real.labels"))},
              {"penalty", -weight_ * entropy(classifier_.head(embeddings))}};
    })};
  }

 private:
  float weight_;
};

}  // namespace

TEST_CASE("A recipe takes its defaults from its schema, and records the values that are read") {
  Recipe recipe = parse_recipe("mode = 'fast'\nweight = 0.25");
  recipe.set_schema(RecipeSchema()
                        .add_choice("mode", {"exact", "fast"}, "Mode")
                        .add_float("weight", 1, 0, 1, "Weight")
                        .add_int("count", 3, 1, 9, "Count")
                        .add_int("steps", DefaultByChoice{"mode", {{"exact", 100}, {"fast", 10}}}, 1, 100, "Steps")
                        .add_int("size", DescribedDefault{"the image's size"}, 8, 64, "Size", 8));
  CHECK(recipe.get_int("count") == 3);
  CHECK(recipe.get_int("steps") == 10);
  CHECK(recipe.get_int("size", 16) == 16);
  CHECK(recipe.get_string("mode") == "fast");
  CHECK_THROWS_WITH(recipe.to_resolved_toml(), HasSubstring(R"("weight" has no effect)"));
  CHECK(recipe.get_float("weight") == 0.25F);
  CHECK(recipe.to_resolved_toml() == "count = 3\nmode = \"fast\"\nsize = 16\nsteps = 10\nweight = 0.25\n");

  CHECK_THROWS_WITH(recipe.get_int("depth"), HasSubstring(R"(schema has no key "depth")"));
  CHECK_THROWS_WITH(recipe.get_int("count", 4), HasSubstring("already has the default 3"));
  CHECK_THROWS_WITH(recipe.get_int("size"), HasSubstring("no computed default"));
  CHECK_THROWS_WITH(recipe.get_int("size", 12), HasSubstring("size must be a multiple of 8, not 12"));
}

TEST_CASE("An adapt recipe is validated without data, against every method that could apply") {
  const auto validate = [](const std::string& text) { validate_adapt_recipe(parse_recipe(text), {}); };
  for (const char* text : {"", "art_share = 0.2", "trained_stages = 2", "batch_size = 1", "domain_weight = 1",
                           "optimizer = 'adamw'", "method = 'rtn'\nentropy_weight = 1"})
    CHECK_NOTHROW(validate(text));

  const std::map<std::string, std::string> expected_errors{
      {"lerning_rate = 1",
       R"(unknown recipe key "lerning_rate" for the default method; did you mean "learning_rate"?)"},
      {"pyramid_widht = 8", R"(did you mean "pyramid_width"?)"},
      {"method = 'dann'\nentropy_weight = 1", R"("entropy_weight" for method dann)"},
      {"method = 'best'", "method must be one of auto, self-training, style"},
      {"method = 3", "method must be a quoted string"},
      {"trained_stages = 9", "trained_stages must be from 0 to 5, not 9"},
      {"trained_stages = 1\nart_share = 0.2", "cannot be combined"},
      {"epochs = 1.5", "epochs must be an integer"},
      {"epochs = 'many'", "epochs must be a number"},
      {"flip = nan", "flip must be from 0 to 1"},
      {"optimizer = 'lion'", "optimizer must be one of sgd, adam, adamw"},
      {"method = 'style-johnson'\njohnson_crop = 20", "johnson_crop must be a multiple of 8"}};
  for (const auto& [text, expected] : expected_errors) {
    CHECK_THROWS_AS(validate(text), UsageError);
    CHECK_THROWS_WITH(validate(text), HasSubstring(expected));
  }
}

TEST_CASE("A stylizer recipe is validated without data") {
  CHECK_NOTHROW(validate_stylizer_recipe("johnson", parse_recipe("width = 8")));
  CHECK_THROWS_WITH(validate_stylizer_recipe("adain", parse_recipe("step = 8")), HasSubstring(R"(mean "steps"?)"));
  CHECK_THROWS_WITH(validate_stylizer_recipe("gatys", {}), HasSubstring("adain or johnson"));
}

// A getter throws for a key that is not in the schema, and a method reads all its keys when it is constructed.
TEST_CASE("Every method's defaults are valid, and it reads only the keys of its schema") {
  const StripesAndSketches files;
  Observer observer;
  const Dataset blocks = write_blocks_dataset(files.scratch / "blocks");
  for (int index = 0; index < 40; ++index)  // Enough art for self-training.
    write_image(files.art / fmt::format("more/{}.png", index), StripesAndSketches::make_stripes(true, index));
  const AdaptData class_data{open_dataset(files.photos, {}, observer), open_pictures(files.art)};
  const AdaptData box_data{.photos = blocks, .art = class_data.art, .validation = blocks};
  write_tiny_transformer(files.scratch / "teacher", "siglip");
  const std::map<std::string, Recipe::Value> values{{"backbone", "random:resnet18"},
                                                    {"teacher", (files.scratch / "teacher").string()},
                                                    {"loss_network", "random:vgg16"},
                                                    {"size", 32.0},
                                                    {"crop", 16.0},
                                                    {"photo_size", 16.0},
                                                    {"style_size", 16.0},
                                                    {"pyramid_width", 8.0},
                                                    {"head_width", 8.0},
                                                    {"generator_width", 4.0},
                                                    {"decay", "steps"},
                                                    {"decay_steps", 100.0},
                                                    {"johnson_steps", 2.0}};
  for (const MethodDefinition& definition : get_method_definitions()) {
    INFO(definition.name);
    check_defaults(definition.schema);
    Recipe recipe = select_keys(values, definition.schema);
    const AdaptData& data = definition.labels == Labels::classes ? class_data : box_data;
    make_method({data, recipe, {files.scratch / "run"}, {}, observer}, definition);
    CHECK_THAT(recipe.to_resolved_toml(), HasSubstring(fmt::format(R"(method = "{}")", definition.name)));
  }
  for (const StylizerDefinition& definition : get_stylizer_definitions()) {
    INFO(definition.name);
    check_defaults(definition.schema);
    Recipe recipe = select_keys(values, definition.schema);
    make_method({class_data.photos, open_pictures(files.art / "0.png"), recipe, {}, observer}, definition);
    CHECK_THAT(recipe.to_resolved_toml(), HasSubstring(R"(optimizer = "adam")"));
  }
}

TEST_CASE("Defaults follow the backbone, the batch size and the run's length, and never replace a key that is set") {
  const StripesAndSketches files;
  Observer observer;
  const AdaptData data{open_dataset(files.photos, {}, observer), open_pictures(files.art)};
  write_tiny_transformer(files.scratch / "vit", "dinov2");
  const auto resolve = [&](const std::string& method, const std::string& text) {
    Recipe recipe = parse_recipe(text);
    recipe.set("backbone", (files.scratch / "vit").string());
    make_method({data, recipe, {}, {}, observer}, get_method_definition(method, Labels::classes));
    return recipe.to_resolved_toml();
  };
  const auto has_line = [](const std::string& line) { return HasSubstring("\n" + line + "\n"); };
  CHECK_THAT(resolve("photo-only", ""), has_line(R"(optimizer = "adamw")") && has_line("learning_rate = 1e-05") &&
                                            has_line("size = 32") && has_line("hue_jitter = 0.05"));
  CHECK_THAT(resolve("photo-only", "learning_rate = 0.5"), has_line("learning_rate = 0.5"));
  CHECK_THAT(resolve("gfk", "dimension = 2"), has_line(R"(optimizer = "sgd")") && has_line("learning_rate = 0.003"));
  CHECK_THAT(resolve("photo-only", "optimizer = 'sgd'\nbatch_size = 4"), has_line("learning_rate = 0.000375") &&
                                                                             has_line(R"(batch_norm = "frozen")") &&
                                                                             has_line("head_rate_factor = 1"));
  CHECK_THAT(resolve("self-training", "style_size = 16"), has_line("least_clarity = 0.5"));
  CHECK_THAT(resolve("self-training", "style_size = 16\nepochs = 4"), has_line("least_clarity = 0.25"));
  for (const auto& [step_count, weight] : {std::pair(100, 1e4), std::pair(2500, 5e4), std::pair(40'000, 1e5)})
    CHECK(compute_johnson_style_weight(step_count) == weight);
}

TEST_CASE("A schema's help gives each key's type, range, default and description") {
  CHECK_THAT(get_method_definition("dann", Labels::classes).schema.format_help(),
             HasSubstring("domain_weight: number from 0 to 1000; default: 0.1\n    Weight of"));
  CHECK_THAT(get_stylizer_definition("adain").schema.format_help(),
             HasSubstring("steps: integer, at least 1; default: 20000 for compact, 160000 for paper\n"));
}

TEST_CASE("adapt trains a method that is not in the registry, with AdamW") {
  const MethodDefinition definition{
      .name = "confidence-penalty",
      .description = "Penalizes low-entropy predictions",
      .labels = Labels::classes,
      .schema = ClassifierMethod::make_schema().add_float("penalty", 0.5, 0, 10, "Weight of the penalty"),
      .factory = construct_method<ConfidencePenalty>};
  const StripesAndSketches files;
  Observer observer;
  const AdaptData data{open_dataset(files.photos, {}, observer)};
  Recipe recipe =
      parse_recipe("backbone = 'random:resnet18'\nsize = 32\nbatch_size = 4\nsteps = 2\noptimizer = 'adamw'");
  const TrainingSummary summary = adapt({data, recipe, {files.scratch / "run"}, {}, observer}, definition);
  CHECK(summary.losses.at("penalty") < 0);
  CHECK_THAT(read_file(files.scratch / "run/config.toml"),
             HasSubstring(R"(method = "confidence-penalty")") && HasSubstring("penalty = 0.5\n"));
}

}  // namespace impasto::test
