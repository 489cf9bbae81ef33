#include <fmt/core.h>

#include "findings/incidents.hpp"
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
      std::vector<std::string> ids;
      for (const size_t level : choice.levels) ids.push_back(spec.dimensions[level].id);
      all.push_back(
          Line(fmt::format("  {}  ", choice.letter), Style::key).add(pad_right(join(ids, " / "), 28)));
      all.back().add(" " + (all.size() == 2 ? "as usual" : spec.dimensions[choice.levels[0]].help),
                     Style::faint);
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

class IncidentMenu : public Overlay {
 public:
  explicit IncidentMenu(Browser& browser)
      : browser_(browser),
        first_frame_(browser.feed().begin()),
        search_(browser.feed(), listing_incidents(browser.filter(), first_frame_, browser.feed().end())) {}

 private:
  Lines lines(size_t width, Charset charset) override {
    if (search_.waiting())
      return {Line(fmt::format(" Looking for incidents: {:.0f}%", search_.progress() * 100), Style::warning)};
    found_ = *search_.result();
    Lines all{Line(found_.empty() ? " There is no incident in these frames." : " Incidents", Style::strong)};
    for (const Incident& incident : found_) {
      Line line(format_local(incident.began_ns, "  %b %e %T"), Style::key);
      line.add(fmt::format(" {:>6}  ", format_duration(incident.length_ns)));
      all.push_back(line.add(
          ellipsize(printable(incident.sentence, charset), width - std::min(width, line.width()), charset)));
    }
    return all;
  }

  [[nodiscard]] size_t choices() const override { return found_.size(); }
  void choose(size_t choice) override { browser_.seek(first_frame_ + found_[choice].worst_frame); }

  Browser& browser_;
  size_t first_frame_;
  Pending<std::vector<Incident>> search_;
  std::vector<Incident> found_;  // as last drawn
};

}  // namespace

std::unique_ptr<Overlay> make_grouping_menu(Browser& browser) {
  return std::make_unique<GroupingMenu>(browser);
}

std::unique_ptr<Overlay> make_incident_menu(Browser& browser) {
  return std::make_unique<IncidentMenu>(browser);
}

}  // namespace kerntop
