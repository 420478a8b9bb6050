#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/parallel.h"
#include "cli/command.h"
#include "cli/profiling.h"
#include "cli/terminal.h"
#include "distributed/host_collectives.h"
#include "tensor/runtime/settings.h"

namespace impasto::cli {
namespace {

/// The groups of shared options that affect only some commands.
enum OptionGroup : unsigned { kDevice = 1, kDeterministic = 2, kSeed = 4, kResume = 8 };
constexpr unsigned kCompute = kDevice | kDeterministic;

struct CommandInfo {
  const char* name;
  CommandFactory* make;
  const char* description;
  const char* example_arguments;
  unsigned option_groups;
};

constexpr CommandInfo kCommands[]{
    {"check", make_check_command, "Summarize a dataset, and find its unreadable files, invalid boxes and duplicates",
     "photos", 0},
    {"adapt", make_adapt_command, "Train a model for art from labeled photos and unlabeled art",
     "--photos photos --art art -o run", kCompute | kSeed | kResume},
    {"stylize", make_stylize_command, "Apply style transfer to images, keeping their labels",
     "photos --styles art -o stylized --num-styles 3", kCompute | kSeed | kResume},
    {"predict", make_predict_command, "Run a model on images", "run art -o tags.csv --report gallery.html",
     kCompute | kResume},
    {"index", make_index_command, "Create or update an index of a collection, and find its near-duplicates",
     "art -o art-index", kCompute},
    {"search", make_search_command, "Find the images in an index that match a text or an example image",
     "art-index --text \"a boat at sea\" --report results.html", kCompute},
    {"eval", make_eval_command, "Evaluate a model, or a file of detections, on labeled images", "run labeled-art",
     kCompute},
    {"export", make_export_command, "Export a classifier or a stylizer to ONNX", "run -o classifier.onnx", 0},
    {"select-styles", make_select_styles_command,
     "Cluster a collection by style, and select one representative image per cluster", "art -k 10 -o selected",
     kCompute | kSeed | kResume},
    {"train-stylizer", make_train_stylizer_command, "Train a stylizer on your own photos and styles",
     "adain --photos photos --styles art -o stylizer.safetensors", kCompute | kSeed | kResume},
    {"reproduce", make_reproduce_command, "Run a paper's experiments, and compare the results with the published ones",
     "pacs --data PACS -o run --domains sketch", kCompute | kSeed},
    {"doctor", make_doctor_command, "Report the capabilities of this build and machine, and run a self-test",
     "--device cpu", kDevice},
    {"bench", make_bench_command, "Benchmark a standard job on synthetic data", "train-resnet18 --seconds 5", kCompute},
    {"profile", make_profile_command, "Profile a standard job by op and layer", "train-resnet18 --trace trace.json",
     kCompute},
};

struct CommonFlags {
  std::string device = "auto", precision = "auto", trace;
  std::optional<int> seed, threads;
  bool resume = false, profile = false, json = false, deterministic = false;

  void add_options(const Parser& parser) {
    parser.add_option("--device", "DEVICE", &device, "auto, cpu, cuda or cuda:N");
    parser.add_option("--precision", "TYPE", &precision, "auto, fp32 or bf16");
    parser.add_option("--seed", "N", &seed, "Seed of all random number generation (default 0)");
    parser.add_option("--threads", "N", &threads, "CPU thread count (default: one per available core)");
    parser.add_option("--resume", "", &resume, "Resume an interrupted run");
    parser.add_option("--deterministic", "", &deterministic,
                      "Make GPU results bitwise reproducible; CPU results always are");
    parser.add_option("--profile", "", &profile, "Print the time spent in each op, layer and host event");
    parser.add_option("--trace", "FILE", &trace, "Profile, and write a Chrome trace for Perfetto");
    parser.add_option("--json", "", &json, "Print the result as one JSON object");
  }
};

/// Every command accepts all of CommonFlags, so that a script can pass the same ones to each. The help lists only those
/// that affect `command`.
void configure_help(const Parser& parser, const CommandInfo& info, const Command& command) {
  constexpr std::pair<const char*, OptionGroup> kGroupedOptions[]{{"--device", kDevice},
                                                                  {"--precision", kDevice},
                                                                  {"--deterministic", kDeterministic},
                                                                  {"--seed", kSeed},
                                                                  {"--resume", kResume}};
  for (const auto& [name, group] : kGroupedOptions) {
    if ((info.option_groups & group) == 0) parser.hide_option(name);
  }
  if (command.is_profiled()) parser.hide_option("--profile");
  parser.set_help_footer([&info, &command] {
    return fmt::format("Example:\n  impasto {} {}\n{}", info.name, info.example_arguments, command.format_extra_help());
  });
}

/// Chooses the device, and prints it unless the command computes nothing on one.
Runtime choose_runtime(const CommandInfo& info, const CommonFlags& flags, Terminal& terminal) {
  const bool is_auto = flags.device == "auto";
  if ((info.option_groups & kDevice) == 0) return Runtime::choose(is_auto ? "cpu" : flags.device, flags.precision);
  const Runtime runtime = Runtime::choose(flags.device, flags.precision);
  const bool lacks_gpu = is_auto && runtime.device == Device::cpu;
  terminal.note(
      fmt::format("device: {}{}", runtime.describe(), lacks_gpu ? " (" + get_gpu_unavailable_reason() + ")" : ""));
  return runtime;
}

/// Writes `text` and any buffered output. Throws if a write to stdout has failed, as on a full disk.
void write_stdout(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("cannot write to stdout: {}", std::strerror(errno));
}

int run_command(const CommandInfo& info, Command& command, const CommonFlags& flags, Terminal& terminal) {
  if (flags.threads) set_thread_count(*flags.threads);
  get_settings().deterministic = flags.deterministic;
  std::optional<Profiling> profiling;
  if (command.is_profiled() || flags.profile || !flags.trace.empty())
    profiling.emplace(is_root_rank() ? flags.trace : "");

  const Runtime runtime = choose_runtime(info, flags, terminal);
  Summary summary;
  const auto execute = [&] { summary = command.run({runtime, flags.seed, flags.resume, terminal, flags.precision}); };
  command.uses_all_ranks() ? execute() : run_on_root_rank(execute);
  terminal.gather_skipped_files();
  if (!is_root_rank()) return kSuccess;
  if (flags.json || terminal.skipped_file_count() > 0) summary.add_count("skipped", terminal.skipped_file_count());
  terminal.clear_bar();
  if (profiling) terminal.note(profiling->finish(runtime));
  write_stdout(flags.json ? summary.to_json().dump() + "\n" : sanitize_for_terminal(summary.to_text()));
  return terminal.skipped_file_count() > 0 ? kSkippedFiles : kSuccess;
}

int dispatch_command(int argc, char** argv, Terminal& terminal) {
  const Parser program("impasto", "Trains vision models that work on art.", IMPASTO_VERSION);
  CommonFlags flags;
  std::vector<std::pair<Parser, std::unique_ptr<Command>>> commands;
  for (const CommandInfo& info : kCommands) {
    const Parser parser = program.add_command(info.name, info.description);
    commands.emplace_back(parser, info.make(parser));
    flags.add_options(parser);
    configure_help(parser, info, *commands.back().second);
  }
  if (const std::optional<int> exit_code = program.parse(argc, argv)) {
    write_stdout("");  // The help, the version or the completion script.
    return *exit_code;
  }
  const auto selected =
      std::ranges::find_if(commands, [](const auto& command) { return command.first.was_selected(); });
  init_process_group();
  terminal.silence_non_root_ranks();
  std::string arguments;
  for (int index = 1; index < argc; ++index) arguments += fmt::format(" {}", argv[index]);
  require_same_on_all_ranks("commands (for separate jobs, set IMPASTO_RANKS=1)", "impasto" + arguments);
  const int exit_code = run_command(kCommands[selected - commands.begin()], *selected->second, flags, terminal);
  destroy_process_group();
  return exit_code;
}

}  // namespace
}  // namespace impasto::cli

int main(int argc, char** argv) {
  using namespace impasto;
  constexpr const char* kOutOfMemoryHint = ". Lower batch_size in the recipe, or --size (for stylize, --content-size)";
  std::signal(SIGXFSZ, SIG_IGN);  // A write beyond the file size limit then fails with EFBIG, like any other I/O error.
  cli::Terminal terminal;
  const auto report_error = [&](const std::string& message, int exit_code) {
    return abort_process_group(message, exit_code,
                               [&](const std::string& text) { terminal.print_line("impasto: " + text); });
  };
  try {
    return cli::dispatch_command(argc, argv, terminal);
  } catch (const UsageError& error) {
    return report_error(error.what(), cli::kUsageError);
  } catch (const OutOfMemory& error) {
    return report_error(error.what() + std::string(kOutOfMemoryHint), cli::kFailure);
  } catch (const std::bad_alloc&) {
    return report_error(std::string("out of memory") + kOutOfMemoryHint, cli::kFailure);
  } catch (const std::exception& error) {
    return report_error(error.what(), cli::kFailure);
  }
}
