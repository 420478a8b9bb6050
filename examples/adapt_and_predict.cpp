// Trains a classifier on labelled photos and unlabelled art, and prints its class for each piece of the art.
#include <iostream>

#include "pipelines/adapt.h"
#include "pipelines/trained_classifier.h"

struct Warnings : impasto::Observer {
  void note(std::string_view message) override { std::cerr << message << '\n'; }
  void skipped(std::string_view message) override { note(message); }
};

int main(int argc, char** argv) try {
  using namespace impasto;
  require(argc == 4 || argc == 5, "usage: adapt-and-predict PHOTOS ART RUN [RECIPE.toml]");
  Warnings warnings;
  const Runtime runtime = Runtime::choose();
  const AdaptData data{.photos = open_dataset(argv[1], {}, warnings), .art = open_pictures(argv[2])};
  Recipe recipe = argc == 5 ? Recipe::read(argv[4]) : Recipe();
  const TrainingSummary training = adapt({data, recipe, RunFolder{argv[3]}, runtime, warnings});

  const TrainedClassifier classifier(ModelFile::read(training.model), runtime);
  const auto print = [&](const Sample& picture, Prediction prediction) {
    std::cout << picture.name << ": " << classifier.classes()[prediction.label] << '\n';
  };
  classifier.predict(data.art->samples, print, warnings);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
