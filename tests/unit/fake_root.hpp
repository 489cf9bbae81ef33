#pragma once

#include <filesystem>
#include <fstream>

#include "tests/unit/test.hpp"

namespace kerntop {

// A folder that stands in for a machine's root, for as long as this lives.
class FakeRoot {
 public:
  FakeRoot() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  FakeRoot(const FakeRoot&) = delete;
  FakeRoot& operator=(const FakeRoot&) = delete;
  ~FakeRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(path_ + file).parent_path());
    std::ofstream(path_ + file) << text;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "kerntop-root-XXXXXX";
};

}  // namespace kerntop
