#include "tools/vkpack/Commands.h"

#include <CLI/CLI.hpp>

#include <iostream>

int main(int argc, char **argv) {
  try {
    vkpack::tool::Options options;
    CLI::App app("The one command of vkpack that is built for emulated chips.", "vkpack");
    CLI::App &command = *app.require_subcommand(1)->add_subcommand("kernels");
    command.add_option("PACK", options.pack)->required();
    command.add_option("--variant", options.device.variant)->envname("VKPACK_VARIANT");
    command.add_flag("--json", options.json);
    CLI11_PARSE(app, argc, argv);
    vkpack::tool::kernels(options);
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "vkpack: error: " << error.what() << '\n';
    return 1;
  }
}
