#include "compiler/Api/ImageArgument.h"

#include "compiler/Support/Errors.h"

#include "llvm/ADT/StringExtras.h"

#include <CLI/CLI.hpp>

#include <cmath>

namespace vkmlc {
namespace {

using llvm::StringRef;

[[noreturn]] void reject(StringRef option, const std::string &cause) {
  throw CLI::ValidationError("--image", quote(option) + " " + cause);
}

std::vector<double> parseNumbers(StringRef option, size_t most, bool isDivisor) {
  std::vector<double> numbers;
  for (const StringRef digits : llvm::split(option.split('=').second, ':')) {
    double &number = numbers.emplace_back();
    if (digits.getAsDouble(number) || !std::isfinite(number) || numbers.size() > most)
      reject(option,
             most == 1 ? "needs one number" : "needs a number, or one for each channel, as 1:2:3");
    if (isDivisor && number == 0)
      reject(option, "cannot be 0");
  }
  return numbers;
}

/// Returns the option's group, of which only one may be given.
StringRef takeOption(StringRef option, ImageForm &form) {
  // The words are in the order of the enumerators.
  auto choose = [&]<typename Choice>(auto &field, Choice first,
                                     std::initializer_list<StringRef> words) {
    const StringRef *found = llvm::find(words, option);
    if (found != words.end())
      field = static_cast<Choice>(static_cast<int>(first) + (found - words.begin()));
    return found != words.end();
  };
  if (choose(form.order, ImageForm::Order::Rgb, {"rgb", "bgr", "rgba", "bgra", "gray", "r"}))
    return "order";
  if (choose(form.hasChannelsLast, false, {"nchw", "nhwc"}))
    return "layout";
  if (choose(form.fit, ImageForm::Fit::Stretch, {"resize", "letterbox", "crop"}))
    return "fit";
  if (choose(form.filter, ImageForm::Filter::Linear, {"linear", "area", "nearest"}))
    return "filter";
  if (choose(form.format, ImageForm::Format::Rgba8, {"rgba8", "rgba16f", "r32f"}))
    return "format";
  const StringRef name = option.split('=').first;
  if (name == "scale" || name == "fill")
    (name == "scale" ? form.scale : form.fill) = parseNumbers(option, 1, name == "scale")[0];
  else if (name == "mean" || name == "std")
    (name == "mean" ? form.mean : form.deviation) = parseNumbers(option, 4, name == "std");
  else
    reject(option, "is no option of an image");
  return name;
}

} // namespace

ImageForm parseImageForm(StringRef options) {
  ImageForm form;
  std::set<StringRef> groups;
  if (!options.empty())
    for (const StringRef option : llvm::split(options, ','))
      if (const StringRef group = takeOption(option.trim(), form); !groups.insert(group).second)
        reject(option, "is a second " + group.str());
  if (groups.contains("filter") && !groups.contains("fit"))
    reject(options, "has a filter, but none of resize, letterbox and crop");
  if (form.fill && form.fit != ImageForm::Fit::Letterbox)
    reject(options, "has a fill, but no letterbox");
  return form;
}

} // namespace vkmlc
