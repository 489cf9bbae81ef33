#pragma once

#include <zstd.h>

#include <random>

#include "collectors/userspace/process/capture.hpp"

namespace kerntop::replay {

inline std::string pack(const ProcessCapture& capture) {
  constexpr int kLevel = 19;
  const std::string plain = capture.encode();
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), kLevel));
  return packed;
}

inline ProcessCapture unpack(const std::string& path) {
  const std::string packed = read_file(path).value_or("");
  if (packed.empty()) fail("cannot read {}", path);
  std::string plain(ZSTD_getFrameContentSize(packed.data(), packed.size()), '\0');
  ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size());
  return ProcessCapture::decode(plain);
}

// Overwrites a word that is not zero, in a run of the process's memory or files, with noise or another word.
inline void damage(ProcessCapture& capture, std::mt19937_64& random) {
  ProcessCapture::OneProcess& process = capture.processes.begin()->second;
  std::vector<std::string*> runs;
  for (auto& entry : process.memory) runs.push_back(&entry.second);
  for (auto& entry : process.opened) runs.push_back(&entry.second);
  for (auto& file : process.files) {
    for (auto& entry : file.second) runs.push_back(&entry.second);
  }
  std::erase_if(runs, [](const std::string* run) { return run->size() < sizeof(uint64_t); });
  const auto some_word = [&] {
    std::string& run = *runs.at(random() % runs.size());
    const size_t words = run.size() / sizeof(uint64_t);
    size_t word = random() % words;
    while (word + 1 < words && load<uint64_t>(&run[word * sizeof(uint64_t)]) == 0) ++word;
    return &run[word * sizeof(uint64_t)];
  };
  const uint64_t noise = random();
  const uint64_t value = random() % 2 == 0 ? noise >> random() % 64 : load<uint64_t>(some_word());
  std::memcpy(some_word(), &value, sizeof value);
}

}  // namespace kerntop::replay
