// Runs the vkpack program as a user does, through a POSIX shell.

#include "test/runtime/support/TestPack.h"
#include "tools/support/Npy.h"
#include "tools/support/Text.h"

#include <nlohmann/json.hpp>

#include <sys/wait.h>

#include <fstream>
#include <set>

namespace vkpack::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string npyOf(const std::vector<float> &values, const std::vector<int64_t> &shape = {3, 7},
                  vkpack_type type = VKPACK_FLOAT32) {
  return tool::npyHeader(type, shape) +
         std::string(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(float));
}

class Tool : public testing::Test {
protected:
  Tool() {
    std::string name = fs::temp_directory_path() / "vkpack-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw std::runtime_error("cannot make a temporary folder");
    folder = name;
    write("x.npy", npyOf(ramp(1)));
  }
  ~Tool() override {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  void write(const std::string &name, const std::string &bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }

  [[nodiscard]] std::string read(const std::string &name) const {
    std::ifstream file(folder / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  /// Returns the exit status. The pack is the file "p"; the streams go to "stdout" and "stderr".
  int vkpack(const std::string &arguments, const std::string &environment = "") {
    write("p", pack.bytes());
    const std::string command = std::format("cd '{}' && {} '{}' {} >stdout 2>stderr",
                                            folder.string(), environment, VKPACK_TOOL, arguments);
    const int status = std::system(command.c_str()); // NOLINT(bugprone-command-processor)
    EXPECT_THAT(read("stdout") + read("stderr"), testing::Not(HasSubstr("Validation Error")));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string errorOf(const std::string &arguments, const std::string &environment = "") {
    EXPECT_EQ(vkpack(arguments, environment), 1) << arguments;
    EXPECT_THAT(read("stderr"), HasSubstr("vkpack: error: "));
    return read("stderr");
  }

  nlohmann::json jsonOf(const std::string &arguments, const std::string &environment = "") {
    EXPECT_EQ(vkpack(arguments + " --json", environment), 0) << read("stderr");
    return nlohmann::json::parse(read("stdout"));
  }

  TestPack pack;
  fs::path folder;
  const std::string sum = npyOf(expectedSum(ramp(1)));
  const std::string total = npyOf(expectedTotal(ramp(1)), {kLength});
  const std::string noDriver = "VK_DRIVER_FILES=none.json";
};

TEST_F(Tool, RunTakesFilesInTheGraphsOrder) {
  ASSERT_EQ(vkpack("run --input x.npy p --output a --output [b,c]", "VKPACK_STAGING=1"), 0)
      << read("stderr");
  EXPECT_EQ(read("a"), sum);
  EXPECT_EQ(read("[b,c]"), total);
}

TEST_F(Tool, NamesAndPathsMayHoldAnyCharacter) {
  pack.root.inputs[0]->name = "/in put:0=";
  pack.root.outputs[0]->name = "y";
  pack.root.outputs[1]->name = "y=2";
  ASSERT_EQ(vkpack("run p --input '/in put:0==x.npy' --output ./k=v --output y=2=a=b"), 0)
      << read("stderr");
  EXPECT_EQ(read("k=v"), sum);
  EXPECT_EQ(read("a=b"), total);
}

TEST_F(Tool, WrongArgumentsAreExplained) {
  write("flat.npy", npyOf(ramp(1), {kLength}));
  write("int.npy", npyOf(ramp(1), {3, 7}, VKPACK_INT32));
  EXPECT_THAT(errorOf("run absent"), HasSubstr("absent: cannot read it: No such file"));
  EXPECT_THAT(errorOf("run x.npy"), HasSubstr("x.npy: not a pack"));
  EXPECT_THAT(errorOf("run p"), HasSubstr("input \"x\", float32[3, 7], is missing"));
  EXPECT_THAT(errorOf("run p -i absent"), HasSubstr("absent: cannot read it: No such file"));
  EXPECT_THAT(errorOf("run p -i flat.npy"), HasSubstr("flat.npy: input \"x\" has the wrong shape"));
  EXPECT_THAT(errorOf("run p -i int.npy"), HasSubstr("it is int32[3, 7], but float32[3, 7]"));
  EXPECT_THAT(errorOf("run p -i x.npy -i x.npy"), HasSubstr("too many inputs"));
  EXPECT_THAT(errorOf("run p -i x=x.npy -i x=x.npy"), HasSubstr("given twice"));
  EXPECT_THAT(errorOf("run p -i x.npy -o summ=a"), HasSubstr("no output \"summ\""));
  EXPECT_THAT(errorOf("bench p --dim batch=2"), HasSubstr("no symbolic dimension \"batch\""));
  EXPECT_THAT(errorOf("bench p --device 99"), HasSubstr("no Vulkan device 99"));
  EXPECT_THAT(errorOf("bench p", "VKPACK_DEVICE=abacus"), HasSubstr("named \"abacus\""));
  EXPECT_THAT(errorOf("bench p", "VKPACK_VARIANT=amd"), HasSubstr("no variant \"amd\""));
  for (const char *usage : {"", "walk", "run", "bench p --runs 0"})
    EXPECT_EQ(vkpack(usage), 2) << usage;
}

TEST_F(Tool, AFailedRunLeavesTheFolderAsItWas) {
  write("old", "precious");
  EXPECT_THAT(errorOf("run p -i x.npy -o old -o absent/b"), HasSubstr("absent/b: cannot write"));
  EXPECT_THAT(errorOf("run p -i x.npy -o new -o ."), HasSubstr("folder"));
  EXPECT_THAT(errorOf("run p -i x.npy -o old -o ./old"), HasSubstr("two outputs"));
  EXPECT_THAT(errorOf("run p -i x.npy -o old", noDriver), HasSubstr("no Vulkan driver"));
  EXPECT_EQ(read("old"), "precious");
  std::set<std::string> names;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder))
    names.insert(entry.path().filename());
  EXPECT_THAT(names, testing::ElementsAre("old", "p", "stderr", "stdout", "x.npy"));
}

TEST_F(Tool, OutputsGoThroughLinksAndPipes) {
  write("old", "stale");
  fs::create_symlink("old", folder / "link");
  ASSERT_EQ(vkpack("run p -i x.npy -o link -o pipe && wait",
                   "mkfifo pipe && { timeout 60 cat pipe >piped & } &&"),
            0);
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read("old"), sum);
  EXPECT_EQ(read("piped"), total);
}

TEST_F(Tool, BenchReportsTheWholeCallAndEachDispatch) {
  const nlohmann::json report = jsonOf("bench p --runs 3 --profile --variant portable");
  EXPECT_EQ(report["variant"], "portable");
  EXPECT_GT(report["load_ms"], 0);
  EXPECT_GT(report["bind_ms"], 0);
  EXPECT_GT(report["min_ms"], 0);
  EXPECT_GE(report["median_ms"], report["min_ms"]);
  ASSERT_EQ(report["profile"].size(), 3);
  EXPECT_EQ(report["profile"][1]["nodes"][0], "/second/Add");
  EXPECT_GT(report["profile"][1]["gflops"], 0);
  ASSERT_EQ(vkpack("bench p --runs 1 --profile"), 0);
  EXPECT_THAT(read("stdout"), AllOf(HasSubstr("GFLOP/s"), HasSubstr("/third/Add")));
}

TEST_F(Tool, InspectNeedsNoDriver) {
  const nlohmann::json report = jsonOf("inspect p", noDriver);
  EXPECT_EQ(report["inputs"].dump(),
            R"([{"image":null,"name":"x","shape":[3,7],"type":"float32"}])");
  EXPECT_EQ(report["weight_bytes"], pack.weights.size());
  EXPECT_EQ(report["variants"][0]["features"][0], "bufferDeviceAddress");
  EXPECT_EQ(report["variants"][1].dump(),
            R"({"arena_bytes":768,"dispatches":3,"features":[],"invocations":0,"kernels":1,)"
            R"("load_dispatches":0,"matrix_shapes":[],"max_load_bytes":0,"max_session_bytes":1536,)"
            R"("model_bytes":512,"readbacks":0,"shared_bytes":0,)"
            R"("subgroup_size":0,"target":"portable","vendor_id":0,"vulkan":"1.1"})");
}

TEST_F(Tool, InspectShowsMatrixShapesAndWorkgroups) {
  pack.useMatrices({{8, 16, 32, 4}});
  pack.portable().invocation_count = 256;
  pack.portable().shared_bytes = 2048;
  EXPECT_EQ(jsonOf("inspect p")["variants"][1]["matrix_shapes"].dump(),
            R"([{"columns":16,"depth":32,"rows":8,"subgroup_size":4}])");
  ASSERT_EQ(vkpack("inspect p"), 0);
  EXPECT_THAT(read("stdout"), AllOf(HasSubstr("workgroups of 256, 2.0 KiB of shared memory"),
                                    HasSubstr("8x16x32 in subgroups of 4")));
}

TEST_F(Tool, InspectShowsSymbolsStatesAndTheWorstCase) {
  write("cache", CachePack().bytes());
  const nlohmann::json report = jsonOf("inspect cache");
  EXPECT_EQ(report["symbols"][0].dump(), R"({"max":null,"min":1,"name":"batch"})");
  EXPECT_EQ(report["outputs"][1]["shape"].dump(), R"(["batch","past + length"])");
  EXPECT_EQ(report["states"].dump(),
            R"([{"growth_axis":1,"input":"cache","output":"present","overwrites":false}])");
  EXPECT_EQ(report["variants"][0]["max_session_bytes"], nullptr);
  ASSERT_EQ(vkpack("inspect cache"), 0);
  EXPECT_THAT(read("stdout"), AllOf(HasSubstr("float32[batch, past + length]"),
                                    HasSubstr("present feeds cache, growing in place on axis 1")));

  SymbolicPack symbolic;
  write("free", symbolic.bytes());
  EXPECT_EQ(jsonOf("inspect free")["variants"][0]["arena_bytes"], nullptr);
  symbolic.bound(4, 64);
  write("bounded", symbolic.bytes());
  ASSERT_EQ(vkpack("inspect bounded"), 0);
  EXPECT_THAT(read("stdout"), AllOf(HasSubstr("rows: 0..4"), HasSubstr("session 4.0 KiB")));
}

TEST_F(Tool, RunTakesSizesFromTheFiles) {
  write("symbolic", SymbolicPack().bytes());
  write("empty.npy", npyOf({}, {0, 7}));
  ASSERT_EQ(vkpack("run symbolic -i x.npy -o y"), 0) << read("stderr");
  EXPECT_EQ(read("y"), npyOf(times(6, ramp(1))));
  ASSERT_EQ(vkpack("run symbolic -i empty.npy -o y"), 0) << read("stderr");
  EXPECT_EQ(read("y"), read("empty.npy"));
  EXPECT_THAT(errorOf("run symbolic"), HasSubstr("float32[rows, columns], is missing"));
}

TEST_F(Tool, RunStepsThroughAState) {
  write("rnn", RecurrentPack().bytes());
  write("x", npyOf({1, 2}, {2}));
  write("start", npyOf({10, 20}, {2}));
  ASSERT_EQ(vkpack("run rnn -i x -o y --steps 3 --staging"), 0) << read("stderr");
  EXPECT_EQ(read("y"), npyOf({6, 12}, {2}));
  ASSERT_EQ(vkpack("run rnn -i start -i x -o next_sum=s --steps 2"), 0) << read("stderr");
  EXPECT_EQ(read("s"), npyOf({12, 24}, {2}));
  EXPECT_THAT(errorOf("run p -i x.npy --steps 2"), HasSubstr("no state"));

  write("cache", CachePack().bytes());
  write("column", npyOf({1, 2}, {2, 1}));
  ASSERT_EQ(vkpack("run cache -i column -o first -o all --steps 3"), 0) << read("stderr");
  EXPECT_EQ(read("all"), npyOf({1, 1, 1, 2, 2, 2}, {2, 3}));
}

TEST_F(Tool, BenchMakesUpInputsOfTheGivenSizes) {
  write("symbolic", SymbolicPack().bytes());
  const nlohmann::json report = jsonOf("bench symbolic --dim rows=16 --dim columns=64 --profile",
                                       "VKPACK_MAX_BINDING_BYTES=1024");
  EXPECT_EQ(report["arena_bytes"], 2 * 4096);
  EXPECT_EQ(report["session_bytes"], 4 * 4096);
  EXPECT_GT(report["bind_ms"], 0);
  EXPECT_EQ(report["profile"][0]["pieces"], 4);
  EXPECT_EQ(report["profile"][0]["flops"], 1024);
  EXPECT_EQ(jsonOf("bench symbolic -i x.npy")["dims"].dump(), R"({"columns":7,"rows":3})");
  EXPECT_EQ(jsonOf("bench symbolic --dim rows=0 --profile")["profile"][0]["kernel"], "(skipped)");
  EXPECT_THAT(errorOf("bench symbolic --dim row=2"), HasSubstr("it has rows, columns"));
  EXPECT_THAT(errorOf("bench symbolic --dim rows=two"), HasSubstr("NAME=N"));
  EXPECT_THAT(errorOf("bench symbolic --dim rows=2 -i x.npy"), HasSubstr("makes it 3"));
}

TEST_F(Tool, BenchStartsEachCallFromTheSamePast) {
  CachePack cache;
  cache.root.symbols[1]->greatest = 500;
  write("cache", cache.bytes());
  EXPECT_EQ(jsonOf("bench cache --dim past=500 --profile")["host_copied_bytes"], 4);
  EXPECT_THAT(errorOf("bench cache --dim past=501"),
              HasSubstr("past must be at most 500, but is 501"));
}

TEST_F(Tool, DevicesListsTheDefaultFirst) {
  ASSERT_EQ(vkpack("devices"), 0);
  EXPECT_THAT(read("stdout"), AllOf(StartsWith("0: "), HasSubstr("(default)")));
  EXPECT_THAT(errorOf("devices", noDriver), HasSubstr("no Vulkan driver"));
}

TEST_F(Tool, DevicesGivesAProfileOfTheChosenOne) {
  const nlohmann::json file = jsonOf("devices --device 0");
  ASSERT_EQ(file["profiles"].size(), 1);
  EXPECT_THAT(file["profiles"].begin().key(), testing::MatchesRegex("VP_VKPACK_[A-Za-z0-9_]+"));
  EXPECT_GE(file.at("/capabilities/device/properties/VkPhysicalDeviceProperties/limits/"
                    "maxComputeWorkGroupInvocations"_json_pointer),
            128);
  EXPECT_THAT(errorOf("devices --json", "VKPACK_DEVICE=abacus"), HasSubstr("named \"abacus\""));
}

TEST_F(Tool, NamesFromAModelStayText) {
  pack.root.inputs[0]->name = "\x1b[2J\n\xff\xc2\x9b\xed\xa0\x80é猫\xe7";
  const char *shown = R"(\x1b[2J\x0a\xff\xc2\x9b\xed\xa0\x80é猫\xe7)";
  EXPECT_THAT(errorOf("run p"), HasSubstr(shown));
  ASSERT_EQ(vkpack("inspect p"), 0);
  EXPECT_THAT(read("stdout"), HasSubstr(shown));
  EXPECT_THAT(jsonOf("inspect p")["inputs"][0]["name"].get<std::string>(), HasSubstr("é猫"));
}

} // namespace
} // namespace vkpack::test
