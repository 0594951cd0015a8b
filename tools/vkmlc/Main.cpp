#include "compiler/Verify/Verify.h"
#include "tools/support/OutputFiles.h"
#include "tools/support/Text.h"
#include "tools/vkmlc/Arguments.h"
#include "tools/vkmlc/Parent.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

#include <chrono>
#include <iostream>

using namespace vkmlc;
using namespace vkpack::tool;

namespace {

constexpr int kRefused = 1, kOwnFault = 70;

auto withProgress(const Arguments &arguments, auto work) {
  const bool showsProgress = !arguments.quiet && llvm::sys::Process::StandardErrIsDisplayed();
  auto show = [&](const std::string &activity) {
    if (showsProgress)
      std::cerr << "\r\x1b[K" << activity << std::flush;
  };
  const auto clearLine = llvm::make_scope_exit([&] { show(""); });
  return work(show);
}

std::string counted(int64_t count, const char *one, const char *many) {
  return std::format("{} {}", count, count == 1 ? one : many);
}

void run(const Arguments &arguments) {
  FileUses uses = arguments.files;
  const FileHooks hooks{
      .reads = [&](const std::string &path, const char *role) { uses.reads(path, role); },
      .saveTuning =
          [&](const std::string &text) { writeAllOrNothing({{arguments.tuning, text}}); }};
  const auto start = std::chrono::steady_clock::now();
  CompileResult result = withProgress(arguments, [&](const Progress &progress) {
    return compile(toPath(arguments.model), arguments.options, progress, {}, hooks);
  });
  for (const std::string &note : result.notes)
    if (!arguments.quiet)
      std::cerr << printable(arguments.model + ": note: " + note) << '\n';
  std::vector<OutputFile> files;
  if (!arguments.report.empty())
    files.push_back({arguments.report, std::move(result.report)});
  if (arguments.output.empty()) {
    writeAllOrNothing(files);
    // Windows would turn each byte that is a newline into two.
    const bool isReady =
        arguments.options.stage != Stage::Pack || !llvm::sys::ChangeStdoutToBinary();
    const std::string_view weights(result.weights.data(), result.weights.size());
    if (!isReady || !(std::cout << result.head << weights << std::flush))
      throw Refusal("cannot write to standard output");
    return;
  }
  const uint64_t byteCount = result.head.size() + result.weights.size();
  files.push_back({arguments.output, std::move(result.head), result.weights});
  writeAllOrNothing(files);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (arguments.options.stage == Stage::Pack && !arguments.quiet)
    printLine("{}: {}, {}, {} ({}), {}, in {:.1f} s", arguments.output, bytesText(byteCount),
              counted(result.dispatchCount, "dispatch", "dispatches"),
              counted(result.kernelCount, "kernel", "kernels"), llvm::join(result.targets, ", "),
              result.arenaBytes ? bytesText(*result.arenaBytes) + " arena" : "symbolic sizes",
              elapsed.count());
}

void runVerify(const Arguments &arguments) {
  const Verdict verdict = withProgress(arguments, [&](const Progress &progress) {
    return verify(toPath(arguments.model), arguments.options, arguments.inputs, progress);
  });
  for (const std::string &line : verdict.lines)
    if (!arguments.quiet)
      printLine("{}", line);
  if (!verdict.problems.empty())
    throw Refusal(verdict.problems);
}

/// A way out that several problems share is given once, after the last of them.
void report(const std::string &subject, const std::vector<Problem> &problems) {
  std::map<std::string, const Problem *> lastWithWayOut;
  for (const Problem &problem : problems)
    lastWithWayOut[problem.wayOut] = &problem;
  for (const Problem &problem : problems) {
    std::cerr << printable(subject + ": error: " + problem.cause) << '\n';
    if (!problem.wayOut.empty() && lastWithWayOut[problem.wayOut] == &problem)
      std::cerr << printable(subject + ": note: " + problem.wayOut) << '\n';
  }
}

} // namespace

int main(int argc, char **argv) {
  Arguments arguments;
  try {
    if (const std::optional<int> status = parseArguments(argc, argv, arguments))
      return *status;
    if (arguments.parent != 0)
      endWithParent(arguments.parent);
    (arguments.verifies ? runVerify : run)(arguments);
    return 0;
  } catch (const Refusal &refusal) {
    report(arguments.model.empty() ? "vkmlc" : arguments.model, refusal.problems);
  } catch (const std::bad_alloc &) {
    report("vkmlc", {{"out of memory"}});
  } catch (const std::runtime_error &error) {
    report("vkmlc", {{error.what()}});
  } catch (const std::exception &error) {
    report("vkmlc", {{std::string("internal fault: ") + error.what(), "please report this"}});
    return kOwnFault;
  }
  return kRefused;
}
