#include "tui/headline_lines.hpp"

#include <map>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

// The containers of the processes that the sentence names, by where each name ends.
std::map<size_t, std::string> containers_named_in(const std::string& sentence, const Frame& frame) {
  std::vector<int64_t> numbers;
  for (const std::string& word : split(sentence, " ")) numbers.push_back(number_after(word, "").value_or(0));
  std::map<size_t, std::string> found;
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto levels = tab ? tab->spec->resolve({"process", "container"}) : std::nullopt;
    for (size_t fact = 0; levels && fact < tab->size(); ++fact) {
      const Label& process = *tab->label(fact, (*levels)[0]);
      const Label& container = *tab->label(fact, (*levels)[1]);
      if (!is_named(container) || process.pid == 0 || std::ranges::count(numbers, process.pid) == 0) continue;
      const std::string name = process.name + " " + std::to_string(process.pid);
      const size_t start = sentence.find(name);
      const size_t end = start + name.size();
      if (start != std::string::npos && (sentence[end] < '0' || sentence[end] > '9'))
        found[end] = container.name;
    }
  }
  return found;
}

}  // namespace

std::string with_containers(std::string sentence, const Frame& frame) {
  size_t added = 0;
  for (const auto& [end, container] : containers_named_in(sentence, frame)) {
    if (sentence.find("(" + container) != std::string::npos) continue;
    const bool has_remark = sentence.compare(end + added, 2, " (") == 0;
    const std::string words = has_remark ? container + ", " : " (" + container + ")";
    sentence.insert(end + added + (has_remark ? 2 : 0), words);
    added += words.size();
  }
  return sentence;
}

Lines headline_lines(const std::string& headline, size_t width, Charset charset) {
  const size_t height = width < 120 ? 3 : 2;
  const size_t room = width - std::min<size_t>(width, 1);
  const std::string text = printable(headline, charset);
  std::vector<std::string> texts = wrap(text, room);
  if (texts.size() > height) {
    const std::string gap = charset == Charset::utf8 ? "…" : "...";
    std::vector<std::string> words = split(text, " ");
    std::string end;
    while (!words.empty() && display_width(gap + end) + 1 + display_width(words.back()) <= room) {
      end.insert(0, " " + words.back());
      words.pop_back();
    }
    texts[height - 1] = clip(gap + end, room);
  }
  texts.resize(height);
  Lines lines;
  for (const std::string& each : texts) lines.emplace_back(" " + each, Style::strong);
  return lines;
}

}  // namespace kerntop
