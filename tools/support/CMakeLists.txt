# What the commands and libvkmlc need: .npy files, safe output files and safe text.
add_library(vkpack-tool-support STATIC FileUses.cpp HeldSignals.cpp Npy.cpp OutputFiles.cpp Text.cpp)
target_include_directories(vkpack-tool-support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(vkpack-tool-support PUBLIC vkpack)
