#include "tools/vapoursynth/Filter.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <thread>

namespace vkmlc::vapoursynth {

Filter::Filter(VSCore *core, const VSAPI *api, const Request &request)
    : host(core, api), clips(request.clips), network(host, request), runner(host, network) {}

void Filter::create(VSCore *core, const VSAPI *api, const Request &request, VSMap *out) {
  auto filter = std::make_unique<Filter>(core, api, request);
  const bool hasState = filter->network.ports().state_count != 0;
  const VSVideoInfo result = filter->network.result;
  std::vector<VSFilterDependency> sources;
  for (const Clip &clip : request.clips) {
    const bool isLongEnough = api->getVideoInfo(clip.get())->numFrames >= result.numFrames;
    sources.push_back({clip.get(), !hasState && isLongEnough ? rpStrictSpatial : rpGeneral});
  }
  const auto destroy = [](void *self, VSCore *, const VSAPI *) {
    delete static_cast<Filter *>(self);
  };
  VSNode *node = api->createVideoFilterEx2("Model", &result, getFrame, destroy, fmParallel,
                                           ffGPUOutput, sources.data(),
                                           static_cast<int>(sources.size()), filter.get(), core);
  if (node == nullptr)
    refuse("VapourSynth cannot make a clip of {}x{}", result.width, result.height);
  Filter &owned = *filter.release();
  if (hasState)
    owned.reach = api->setLinearFilter(node);
  api->mapConsumeNode(out, "clip", node, maAppend);
}

void Filter::ask(int n, VSFrameContext *context) const {
  for (const Clip &clip : clips)
    host.api->requestFrameFilter(n, clip.get(), context);
}

Picture Filter::compute(int n, VSFrameContext *context) {
  std::vector<Picture> sources;
  sources.reserve(clips.size());
  for (const Clip &clip : clips)
    sources.push_back(host.own(host.api->getFrameFilter(n, clip.get(), context)));
  return runner.run(sources);
}

int Filter::findStart(int n) const {
  // After a seek, threads ask for several frames at once.
  return next <= n && n - next <= reach ? next : wanted.lower_bound(n - reach)->first;
}

Filter::Clock::time_point Filter::findSettlingTime(int n) const {
  // A few of a scheduler's time slices. The host does not say what its threads are about to ask
  // for.
  constexpr std::chrono::milliseconds kLateness(50);
  if (!wanted.contains(n))
    return {};
  const int start = findStart(n);
  return start == next || start == 0 ? Clock::time_point() : wanted.at(start) + kLateness;
}

Picture Filter::continueTo(int n, intptr_t &askedCount, VSFrameContext *context) {
  if (const auto found = std::ranges::find(recent, n, &Computed::first); found != recent.end())
    return found->second;
  wanted.try_emplace(n, Clock::now());
  const int start = findStart(n);
  if (n - askedCount >= start) {
    while (n - askedCount >= start)
      ask(n - static_cast<int>(askedCount++), context);
    return nullptr;
  }
  if (start != next)
    runner.resetStates();
  for (int frame = start; frame <= n; ++frame) {
    next = INT_MAX; // If this fails, so has the state.
    recent.emplace_front(frame, compute(frame, context));
    next = frame + 1;
    if (wanted.erase(frame) == 0)
      host.api->cacheFrame(recent.front().second.get(), frame, context);
    if (std::ssize(recent) > reach + 1)
      recent.pop_back();
  }
  return recent.front().second;
}

Picture Filter::serveAlone(int n, int reason, VSFrameContext *context) {
  if (reason == arInitial)
    ask(n, context);
  return reason == arAllFramesReady ? compute(n, context) : nullptr;
}

Picture Filter::serveInOrder(int n, int reason, void *&requestData, VSFrameContext *context) {
  std::unique_lock lock(ordering);
  if (reason == arError) {
    wanted.erase(n);
    return nullptr;
  }
  for (auto time = findSettlingTime(n); Clock::now() < time; time = findSettlingTime(n)) {
    lock.unlock();
    std::this_thread::sleep_until(time);
    lock.lock();
  }
  try {
    auto askedCount = std::bit_cast<intptr_t>(requestData);
    Picture result = continueTo(n, askedCount, context);
    requestData = std::bit_cast<void *>(askedCount);
    return result;
  } catch (...) {
    wanted.erase(n);
    throw;
  }
}

const VSFrame *VS_CC Filter::getFrame(int n, int reason, void *self, void **requestData,
                                      VSFrameContext *context, VSCore *, const VSAPI *api) try {
  Filter &filter = *static_cast<Filter *>(self);
  const Picture result = filter.network.ports().state_count != 0
                             ? filter.serveInOrder(n, reason, *requestData, context)
                             : filter.serveAlone(n, reason, context);
  return result ? api->addFrameRef(result.get()) : nullptr;
} catch (const std::exception &error) {
  api->setFilterError((std::string("vkmlc.Model: ") + error.what()).c_str(), context);
  return nullptr;
}

} // namespace vkmlc::vapoursynth
