// Brings the generated reference text in a source tree up to date:  reference FOLDER [--check]
#include <fstream>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "reference/reference.hpp"

int main(int argc, char** argv) try {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  if (argc < 2) return 2;
  const bool only_checks = argc > 2;
  int status = 0;
  const auto update = [&](const char* file, const auto& make) {
    const std::string path = fmt::format("{}/{}", argv[1], file);
    const std::string before = read_file(path).value_or("");
    const std::string after = make(before);
    if (after == before) return;
    if (only_checks) {
      fmt::print(stderr, "{} is out of date; run scripts/generate\n", file);
      status = 1;
    } else if (!(std::ofstream(path) << after)) {
      fail("cannot write {}", path);
    }
  };
  update("man/kerntop.8", reference::manual);
  update("share/kerntop.schema.json", reference::schema);
  update("share/kerntop.bash", [](const std::string&) { return reference::bash_completion(); });
  update("share/_kerntop", [](const std::string&) { return reference::zsh_completion(); });
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "reference: %s\n", error.what());
  return 1;
}
