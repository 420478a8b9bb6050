#include "pipelines/training/method.h"

#include <algorithm>

#include "pipelines/reports/run_report.h"

namespace impasto {

void Method::train(bool mode) {
  Module::train(mode);
  if (!mode) return;
  for (Module* submodule : modules()) {
    const std::vector<Variable*> parameters = submodule->parameters();
    if (submodule != this && !parameters.empty() && std::ranges::none_of(parameters, &Variable::requires_grad))
      submodule->eval();
  }
}

void Method::write_report(const fs::path& run_directory, const ModelFile& model) const {
  write_run_report(run_directory, model, make_style_examples(kStyleExampleCount));
}

}  // namespace impasto
