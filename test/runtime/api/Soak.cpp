// soak PACK RUNS: four sessions share a model, each on its own thread. The answers must be the same
// bytes every time, and memory must stay flat. The pack's one input is float[length, 8].

#include <vkpack.hpp>

#include <sys/resource.h>

#include <atomic>
#include <cmath>
#include <iostream>
#include <thread>

namespace {

constexpr int kThreadCount = 4;
/// More than a session keeps commands for, so that it goes on recording.
constexpr int kLengthCount = 11;
constexpr long kFlatKilobytes = 2048;

std::string runAt(vkpack::Session &session, int64_t length) {
  std::vector<float> values(length * 8);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(static_cast<float>(i + length));
  session.setInput(0, {length, 8}, values);
  session.run();
  const vkpack::Output output = session.output(0);
  return {static_cast<const char *>(output.data), output.desc->byte_count};
}

long peakKilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

bool soak(const char *path, int runCount, bool watchesMemory) {
  const vkpack::Model model{vkpack::Device(), vkpack::Pack(path)};
  std::vector<std::string> answers;
  for (vkpack::Session session(model); answers.size() < kLengthCount;)
    answers.push_back(runAt(session, std::ssize(answers) + 1));

  std::atomic<int> next = 0, wrongCount = 0;
  long settled = 0;
  const auto work = [&] {
    vkpack::Session session(model);
    for (int run = next++; run < runCount; run = next++) {
      const int which = run / 7 % kLengthCount;
      wrongCount += runAt(session, which + 1) != answers[which] ? 1 : 0;
      if (run == runCount / 10)
        settled = peakKilobytes();
    }
  };
  std::vector<std::jthread> threads(kThreadCount);
  for (std::jthread &thread : threads)
    thread = std::jthread(work);
  threads.clear();
  std::cout << runCount << " runs, " << wrongCount << " wrong; peak memory " << settled
            << " kB after a tenth, and " << peakKilobytes() << " kB at the end\n";
  return wrongCount == 0 && (!watchesMemory || peakKilobytes() - settled < kFlatKilobytes);
}

} // namespace

int main(int argc, char **argv) try {
  // A short run is for the sanitizers, which hold memory back.
  const int runCount = argc == 3 ? std::stoi(argv[2]) : 0;
  return runCount > 0 && soak(argv[1], runCount, runCount >= 10'000) ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
