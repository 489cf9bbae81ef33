#include "collectors/userspace/symbols/elf_files.hpp"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>

namespace kerntop {
namespace {

std::vector<GElf_Phdr> loaded_segments(Elf* elf) {
  std::vector<GElf_Phdr> segments;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD) segments.push_back(segment);
  }
  return segments;
}

// Whether the code is a copy of the file's, were the file loaded with that bias. Programs that want huge
// pages put such a copy in place of their code.
bool is_copy_of(Process& process, const Mapping& code, const Mapping& origin, const GElf_Phdr& segment,
                uint64_t bias) {
  constexpr uint64_t kComparedBytes = 64;
  const uint64_t start = bias + segment.p_vaddr;
  const uint64_t from = std::max(code.start, start);
  const uint64_t to = std::min(code.end, start + segment.p_filesz);
  if ((segment.p_flags & PF_X) == 0 || from >= to) return false;
  const size_t bytes = std::min(to - from, kComparedBytes);
  const std::string copy = process.memory().read(from, bytes);
  return !copy.empty() && copy == process.file(origin).read(from - start + segment.p_offset, bytes);
}

}  // namespace

// The mappings next to `origin` are no guide, since a program may map its own file again.
std::optional<Extent> extent_of(Process& process, Elf* elf, const Mapping& code, const Mapping& origin) {
  const std::vector<GElf_Phdr> segments = loaded_segments(elf);
  for (const GElf_Phdr& segment : segments) {
    if (segment.p_offset >= origin.offset + (origin.end - origin.start) ||
        origin.offset >= segment.p_offset + segment.p_filesz)
      continue;
    const uint64_t bias = origin.start - origin.offset + segment.p_offset - segment.p_vaddr;
    const auto is_copied = [&](const GElf_Phdr& each) {
      return is_copy_of(process, code, origin, each, bias);
    };
    if (&code == &origin ? (segment.p_flags & PF_X) == 0 : std::ranges::none_of(segments, is_copied))
      continue;
    // libdwfl rounds it so, too.
    const Extent extent{bias + (segments.front().p_vaddr & -segments.front().p_align),
                        bias + segments.back().p_vaddr + segments.back().p_memsz};
    return extent.low < extent.high ? std::optional(extent) : std::nullopt;
  }
  return std::nullopt;
}

std::string hex_of(const void* bytes, ssize_t count) {
  std::string text;
  for (ssize_t index = 0; index < count; ++index)
    text += fmt::format("{:02x}", static_cast<const unsigned char*>(bytes)[index]);
  return text;
}

std::string build_id_of(const Fd& file) {
  const Owned<Elf, elf_end> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr));
  const void* bits = nullptr;
  const ssize_t count = elf ? dwelf_elf_gnu_build_id(elf.get(), &bits) : 0;
  return hex_of(bits, count);
}

std::optional<uint32_t> checksum_of(const Fd& file) {
  // To read more would push others' pages out of the cache.
  constexpr off_t kMostBytes = 256 << 20U;
  if (lseek(file.get(), 0, SEEK_END) > kMostBytes || lseek(file.get(), 0, SEEK_SET) != 0) return std::nullopt;
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t& entry = table.at(byte) = byte;
    for (int bit = 0; bit < 8; ++bit) entry = (entry >> 1U) ^ ((entry & 1U) != 0 ? 0xedb88320 : 0);
  }
  uint32_t sum = UINT32_MAX;
  std::array<unsigned char, 65536> block{};
  for (ssize_t count = 0; (count = read(file.get(), block.data(), block.size())) > 0;) {
    for (size_t index = 0; index < static_cast<size_t>(count); ++index)
      sum = table[(sum ^ block[index]) & 0xffU] ^ (sum >> 8U);
  }
  return ~sum;
}

bool has_section(Elf* elf, std::string_view wanted) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    const char* name =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (name != nullptr && name == wanted) return true;
  }
  return false;
}

}  // namespace kerntop
