#include "tui/findings_pane.hpp"

#include <fmt/core.h>

namespace kerntop {
namespace {

constexpr size_t kMarkWidth = 3;

size_t lines_for_each(size_t width) { return width < 120 ? 3 : 2; }

Lines finding_lines(const Finding& finding, bool selected, Size size, Charset charset) {
  Lines lines;
  for (const std::string& text : fit_sentence(
           finding.sentence, {size.width - std::min(size.width, kMarkWidth), size.height}, charset)) {
    Line& line = lines.emplace_back(lines.empty() ? severity_mark(finding.severity(), charset)
                                                  : Line(std::string(kMarkWidth, ' ')));
    line.add(text, selected                               ? Style::selected
                   : finding.severity() == Severity::note ? Style::plain
                                                          : Style::strong);
    if (selected) line.pad_to(size.width, Style::selected);
  }
  return lines;
}

// The headline of a frame with nothing above a note, less the note, which follows as a finding.
Lines calm_lines(const Report& report, Size size, Charset charset) {
  if (!report.findings.empty() && report.headline == report.findings[0].sentence) return {};
  std::string calm = report.headline;
  for (const Finding& note : report.findings) {
    if (!calm.ends_with(note.sentence)) continue;
    calm.resize(calm.size() - note.sentence.size());
    calm = calm.substr(0, calm.find_last_of(".,")) + ".";
  }
  Lines lines;
  for (const std::string& text :
       fit_sentence(calm, {size.width - std::min<size_t>(size.width, 1), size.height}, charset))
    lines.emplace_back(" " + text, report.blind.empty() ? Style::strong : Style::warning);
  return lines;
}

void add_count_of_the_rest(size_t rest, Lines& lines, Size size) {
  if (rest == 0 || lines.empty()) return;
  const std::string count = fmt::format("{} more (f)", rest);
  if (lines.back().width() + count.size() + 3 > size.width && lines.size() < size.height)
    lines.emplace_back();
  lines.back().pad_to(size.width - std::min(size.width, count.size() + 1)).add(count, Style::key);
}

}  // namespace

Line severity_mark(Severity severity, Charset charset) {
  if (severity == Severity::critical) return Line(glyph(charset, " ● ", " ! "), Style::error);
  return severity == Severity::warning ? Line(glyph(charset, " ◆ ", " * "), Style::warning)
                                       : Line(glyph(charset, " ○ ", " - "), Style::faint);
}

std::vector<std::string> fit_sentence(const std::string& raw, Size room, Charset charset) {
  const std::string text = printable(raw, charset);
  std::vector<std::string> texts = wrap(text, room.width);
  if (texts.size() <= room.height) return texts;
  texts.resize(room.height);
  const std::string gap = glyph(charset, "…", "...");
  std::vector<std::string> words = split(text, " ");
  std::string end;
  while (!words.empty() && display_width(gap + end) + 1 + display_width(words.back()) <= room.width) {
    end.insert(0, " " + words.back());
    words.pop_back();
  }
  if (!texts.empty()) texts.back() = clip(gap + end, room.width);
  return texts;
}

Lines FindingsPane::draw(const Report& report, int64_t time_ns, Size size, Charset charset) {
  constexpr int64_t kShrinkAfterNs = 10 * kSecond;
  constexpr size_t kMostAtEighty = 3;
  if (size.height == 0) return {};
  const size_t each = std::min(lines_for_each(size.width), size.height);
  Lines lines = calm_lines(report, {size.width, each}, charset);
  // Few findings have the room to be told in full.
  const size_t share = (size.height - lines.size()) / std::max<size_t>(report.findings.size(), 1);
  const size_t most_lines = std::clamp(share, each, 2 * each);
  line_ids_.assign(lines.size(), 0);
  const size_t most = std::max(kMostAtEighty, size.height / each);
  size_t shown = 0;
  for (const Finding& finding : report.findings) {
    const Lines own = finding_lines(finding, finding.id == selection_, {size.width, most_lines}, charset);
    if (shown == most || lines.size() + own.size() > size.height) break;
    lines.insert(lines.end(), own.begin(), own.end());
    line_ids_.resize(lines.size(), finding.id);
    ++shown;
  }
  if (std::ranges::count(line_ids_, selection_.value_or(0)) == 0) leave();
  add_count_of_the_rest(report.findings.size() - shown, lines, size);
  if (lines.size() >= height_ || std::abs(time_ns - needed_ns_) > kShrinkAfterNs) {
    height_ = lines.size();
    needed_ns_ = time_ns;
  }
  lines.resize(std::clamp(height_, each, size.height));
  return lines;
}

const Finding* FindingsPane::selected(const Report& report) const {
  const auto found =
      std::ranges::find_if(report.findings, [&](const Finding& each) { return each.id == selection_; });
  return found != report.findings.end() ? &*found : nullptr;
}

void FindingsPane::move(const Report& report, bool up) {
  std::vector<uint64_t> ids = line_ids_;
  std::erase(ids, 0);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  const auto place = selected(report) != nullptr ? std::ranges::find(ids, selection_.value_or(0)) : ids.end();
  if (up && place != ids.begin()) selection_ = *(place - 1);
  if (!up)
    selection_ = place == ids.end() || place + 1 == ids.end() ? std::nullopt : std::optional(*(place + 1));
}

void FindingsPane::select_line(size_t line) {
  if (line < line_ids_.size() && line_ids_[line] != 0) selection_ = line_ids_[line];
}

}  // namespace kerntop
