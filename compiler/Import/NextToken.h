#pragma once

#include <cstdint>

namespace vkmlc {

class ModelFile;

/// What a decoder gives in place of the logits of all positions, which are its first output.
struct NextToken {
  enum class Form : uint8_t { AllLogits, Logits, Greedy, Sample };

  Form form = Form::AllLogits;
  /// How many of the likeliest tokens a sample is drawn from; 0 for all.
  int64_t topK = 50;
};

/// Appends the nodes that pick the token. Throws a Refusal.
void addNextToken(ModelFile &file, const NextToken &wish);

} // namespace vkmlc
