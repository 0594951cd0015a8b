#pragma once

#include "tools/vapoursynth/Runner.h"

#include <chrono>
#include <deque>
#include <map>

namespace vkmlc::vapoursynth {

/// The node that `vkmlc.Model` makes.
class Filter {
public:
  /// Adds the node to `out`. It owns the filter.
  static void create(VSCore *core, const VSAPI *api, const Request &request, VSMap *out);

  Filter(VSCore *core, const VSAPI *api, const Request &request);

private:
  using Clock = std::chrono::steady_clock;
  using Computed = std::pair<int, Picture>;

  static const VSFrame *VS_CC getFrame(int n, int reason, void *self, void **requestData,
                                       VSFrameContext *context, VSCore *core, const VSAPI *api);
  /// Without state, and with it. Both give null until the frame is ready.
  Picture serveAlone(int n, int reason, VSFrameContext *context);
  Picture serveInOrder(int n, int reason, void *&requestData, VSFrameContext *context);
  void ask(int n, VSFrameContext *context) const;
  Picture compute(int n, VSFrameContext *context);
  /// Null if it has asked for more frames first. The request has asked for `askedCount`, up to `n`.
  /// It owns nothing, since the host drops a request whose frame has reached the cache.
  Picture continueTo(int n, intptr_t &askedCount, VSFrameContext *context);
  /// After a seek, the time until which a request for an earlier frame may still be on its way.
  [[nodiscard]] Clock::time_point findSettlingTime(int n) const;
  /// The frame from which the state leads to frame `n`.
  [[nodiscard]] int findStart(int n) const;

  Host host;
  std::vector<Clip> clips;
  Network network;
  Runner runner;

  /// With state, frames are computed in order, whatever the order in which threads ask for them.
  std::mutex ordering;
  /// The frame that the state is ready for, and how far past that a request is not yet a seek.
  int next = 0, reach = 0;
  /// The frames that are asked for and not yet computed, and since when.
  std::map<int, Clock::time_point> wanted;
  /// The latest first, for requests that another has overtaken.
  std::deque<Computed> recent;
};

} // namespace vkmlc::vapoursynth
