#include <fmt/core.h>

#include "findings/incidents.hpp"
#include "tui/findings_pane.hpp"
#include "tui/overlay.hpp"

namespace kerntop {
namespace {

// The usual levels, then each dimension with the tab's usual first level below it.
class GroupingMenu : public Overlay {
 public:
  explicit GroupingMenu(Browser& browser) : browser_(browser) {
    const TabSpec& spec = *browser.tab().spec;
    const std::vector<size_t> usual = spec.resolve(spec.levels).value();
    choices_.push_back({'g', usual});
    std::vector<std::string_view> order{kProcess, kThread, kCgroup, kUser, kContainer, kComm};
    for (const Dimension& dimension : spec.dimensions) {
      if (!is_task_dimension(dimension.id)) order.push_back(dimension.id);
    }
    std::string taken = "gjkq_";
    for (const std::string_view id : order) {
      const auto dimension = spec.dimension(id);
      if (!dimension || *dimension == usual[0]) continue;
      const size_t letter = id.find_first_not_of(taken);
      taken += letter != std::string::npos ? id[letter] : ' ';
      choices_.push_back({taken.back(), {*dimension}});
      if (id != kThread || spec.dimensions[usual[0]].id != kProcess)
        choices_.back().levels.push_back(usual[0]);
    }
    if (const auto tree = spec.resolve({std::string(kParent)})) choices_.push_back({'P', *tree});
  }

 private:
  struct Choice {
    char letter;
    std::vector<size_t> levels;
  };

  Lines lines(size_t /*width*/, Charset /*charset*/) override {
    const TabSpec& spec = *browser_.tab().spec;
    Lines all{Line(" Group by", Style::strong)};
    for (const Choice& choice : choices_) {
      const std::vector<std::string> ids = spec.level_ids(choice.levels);
      const std::string help = spec.is_family_tree(choice.levels)
                                   ? "processes as a tree, each under its parent"
                                   : spec.dimensions[choice.levels[0]].help;
      all.push_back(
          Line(fmt::format("  {}  ", choice.letter), Style::key).add(pad_right(join(ids, " / "), 28)));
      all.back().add(" " + (all.size() == 2 ? "as usual" : help), Style::faint);
    }
    return all;
  }

  [[nodiscard]] size_t choices() const override { return choices_.size(); }

  [[nodiscard]] std::optional<size_t> shortcut(char32_t key) const override {
    for (size_t index = 0; index < choices_.size(); ++index) {
      if (static_cast<char32_t>(choices_[index].letter) == key) return index;
    }
    return std::nullopt;
  }

  void choose(size_t choice) override { browser_.group_by(choices_[choice].levels); }

  Browser& browser_;
  std::vector<Choice> choices_;
};

std::function<double(FrameStore&, std::vector<Incident>&)> listing_incidents(const Filter& filter,
                                                                             size_t begin, size_t end) {
  return [=, incidents = Incidents(), next = begin](FrameStore& store, std::vector<Incident>& found) mutable {
    const FramePtr frame = next < end ? store.frame(next++, {}) : nullptr;
    for (const Incidents::Change& change : incidents.add(frame ? *frame : Frame(), filter)) {
      if (change.ended) found.push_back(change.incident);
    }
    if (next < end) return static_cast<double>(next - begin) / static_cast<double>(end - begin);
    for (const Incident& incident : incidents.open()) found.push_back(incident);
    std::stable_sort(found.begin(), found.end(), [](const Incident& left, const Incident& right) {
      return left.began_ns < right.began_ns;
    });
    return 1.0;
  };
}

// A menu of sentences, each wrapped beside a lead so that its culprit is in sight.
class SentenceMenu : public Overlay {
 protected:
  void begin(const std::string& title) {
    lines_ = {Line(title, Style::strong)};
    ends_.clear();
  }

  void add(Line lead, const std::string& sentence, size_t width, Charset charset) {
    constexpr size_t kMostLines = 8;
    const size_t indent = lead.width();
    for (const std::string& text :
         fit_sentence(sentence, {width - std::min(width, indent), kMostLines}, charset))
      lines_.push_back(std::exchange(lead, Line()).pad_to(indent).add(text));
    ends_.push_back(lines_.size());
  }

  Lines lines_;

 private:
  [[nodiscard]] size_t choices() const final { return ends_.size(); }
  [[nodiscard]] size_t line_of(size_t choice) const final { return choice == 0 ? 1 : ends_[choice - 1]; }

  std::vector<size_t> ends_;
};

class IncidentMenu : public SentenceMenu {
 public:
  explicit IncidentMenu(Browser& browser)
      : browser_(browser),
        first_frame_(browser.feed().begin()),
        search_(browser.feed(), listing_incidents(browser.filter(), first_frame_, browser.feed().end())) {}

 private:
  Lines lines(size_t width, Charset charset) override {
    if (search_.result() == nullptr)
      return {Line(fmt::format(" Looking for incidents: {:.0f}%", search_.progress() * 100), Style::warning)};
    const std::vector<Incident>& found = *search_.result();
    begin(found.empty() ? " There is no incident in these frames." : " Incidents");
    for (const Incident& incident : found) {
      const std::string others =
          incident.processes > 1 ? fmt::format(" It had {} victims in all.", incident.processes) : "";
      add(severity_mark(incident.severity, charset)
              .add(format_local(incident.began_ns, "%b %e %T"), Style::key)
              .add(fmt::format(" {:>6}  ", incident.length_ns > 0 ? format_age(incident.length_ns) : "")),
          incident.sentence + others, width, charset);
    }
    return lines_;
  }

  void choose(size_t choice) override {
    browser_.seek(first_frame_ + search_.result()->at(choice).worst_frame);
  }

  Browser& browser_;
  size_t first_frame_;
  Pending<std::vector<Incident>> search_;
};

// It keeps the findings that it opened with, so that none moves under the selection.
class FindingsMenu : public SentenceMenu {
 public:
  explicit FindingsMenu(Browser& browser) : browser_(browser), report_(browser.report()) {}

 private:
  Lines lines(size_t width, Charset charset) override {
    begin(report_.findings.empty() ? " This frame has no finding." : " Findings");
    for (const Finding& finding : report_.findings)
      add(severity_mark(finding.severity(), charset), finding.sentence, width, charset);
    for (const std::string& gap : report_.blind)
      add_wrapped(lines_, "Not seen: " + gap + ".", width, charset, Style::warning);
    return lines_;
  }

  void choose(size_t choice) override { successor_ = make_finding_page(browser_, report_.findings[choice]); }

  Browser& browser_;
  Report report_;
};

}  // namespace

std::unique_ptr<Overlay> make_grouping_menu(Browser& browser) {
  return std::make_unique<GroupingMenu>(browser);
}

std::unique_ptr<Overlay> make_findings_menu(Browser& browser) {
  return std::make_unique<FindingsMenu>(browser);
}

std::unique_ptr<Overlay> make_incident_menu(Browser& browser) {
  return std::make_unique<IncidentMenu>(browser);
}

}  // namespace kerntop
