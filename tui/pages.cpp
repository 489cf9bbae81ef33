#include <fmt/core.h>

#include "findings/explanation.hpp"
#include "tui/app.hpp"
#include "tui/findings_pane.hpp"

namespace kerntop {
namespace {

// The tabs and the keys, in brief and on one screen. Then this tab's columns, and the keys in full.
class HelpPage : public Overlay {
 public:
  explicit HelpPage(Browser& browser) : browser_(browser) {}

 private:
  Lines lines(size_t width, Charset charset) override {
    Lines all;
    for (const Browser::Tab& tab : browser_.tabs()) {
      all.push_back(
          Line(pad_right(fmt::format(" {} {}", browser_.key_of(all.size()), tab.spec->title), 11), Style::key)
              .add(tab.spec->help));
    }
    all.emplace_back();
    add_brief_keys(all, width);
    all.emplace_back();

    const auto entry = [&](const std::string& name, const std::string& help) {
      constexpr size_t kIndent = 22;
      std::string label = "  " + name;
      for (const std::string& text : wrap(help, width - std::min(width, kIndent)))
        all.push_back(Line(pad_right(std::exchange(label, ""), kIndent), Style::key).add(text));
    };
    const TabSpec& spec = *browser_.tab().spec;
    add_wrapped(all, fmt::format("The columns of {}", spec.title), width, charset, Style::strong);
    for (const Measure& measure : spec.measures) entry(measure.title, measure.help);
    if (!spec.presentation.parts.empty())
      entry("MOSTLY", "the largest part, where there is no room for them all");
    if (!spec.stacked()) entry("%", "the row's share of its parent, in the sort column");
    entry("levels", join(spec.dimension_ids(), ", "));
    all.emplace_back();
    all.emplace_back(" All keys", Style::strong);
    for (const App::Binding& binding : App::bindings()) entry(binding.names, binding.help);
    entry("mouse", "click a tab, the sparkline, a heading or a row");
    return all;
  }

  static void add_brief_keys(Lines& all, size_t width) {
    constexpr size_t kColumnWidth = 26;
    const size_t columns = std::max<size_t>(width / kColumnWidth, 1);
    size_t count = 0;
    for (const App::Binding& binding : App::bindings()) {
      if (binding.brief == nullptr) continue;
      if (count % columns == 0) all.emplace_back();
      const std::vector<std::string> parts = split(binding.brief, "\t");
      all.back()
          .pad_to(count++ % columns * kColumnWidth)
          .add(" " + pad_right(parts[0], 6), Style::key)
          .add(parts[1]);
    }
  }

  Browser& browser_;
};

class ExplanationPage : public Overlay {
 public:
  ExplanationPage(Browser& browser, LabelPtr process) : browser_(browser), process_(std::move(process)) {
    if (!browser_.held()) browser_.feed().explain(process_->pid);
  }
  ExplanationPage(const ExplanationPage&) = delete;
  ExplanationPage& operator=(const ExplanationPage&) = delete;
  ~ExplanationPage() override { browser_.feed().explain(0); }

 private:
  Lines lines(size_t width, Charset charset) override {
    // The page outlasts the process.
    if (const FramePtr& frame = browser_.frame(); frame && frame != explained_) {
      explained_ = frame;
      const LabelPtr latest = find_process(*frame, process_->pid);
      if (latest && latest->key == process_->key) process_ = latest;
      if (process_ == latest || page_.empty()) page_ = explanation(*frame, process_, {}, browser_.past());
    }
    Lines all;
    for (const Section& section : page_) {
      if (!all.empty()) all.emplace_back();
      add_wrapped(all, section.title, width, charset, Style::key);
      for (const std::string& line : section.lines) {
        const std::string indent(std::min(line.find_first_not_of(' '), line.size()) + 3, ' ');
        for (const std::string& text :
             wrap(printable(line.substr(indent.size() - 3), charset), width - std::min(width, indent.size())))
          all.emplace_back(indent + text);
      }
    }
    return all;
  }

  Browser& browser_;
  LabelPtr process_;
  FramePtr explained_;
  std::vector<Section> page_;
};

// A finding's evidence, from which Enter goes on to its rows.
class FindingPage : public Overlay {
 public:
  FindingPage(Browser& browser, Finding finding) : browser_(browser), finding_(std::move(finding)) {}

  [[nodiscard]] const char* enter_hint() const override {
    return finding_.lead.tab.empty() ? nullptr : "Its rows";
  }

 private:
  Lines lines(size_t width, Charset charset) override {
    constexpr size_t kIndent = 12;
    // The page outlasts its finding.
    for (const Finding& latest : browser_.report().findings) {
      if (latest.id == finding_.id) finding_ = latest;
    }
    Lines all{
        severity_mark(finding_.severity(), charset)
            .add(fmt::format("{}, {}", name_of(finding_.severity()), name_of(finding_.kind)), Style::key)};
    add_wrapped(all, finding_.sentence, width, charset, Style::strong);
    all.emplace_back();
    for (auto [name, value] : particulars(finding_)) {
      for (const std::string& text : wrap(printable(value, charset), width - std::min(width, kIndent)))
        all.push_back(Line(pad_right("   " + std::exchange(name, ""), kIndent), Style::key).add(text));
    }
    return all;
  }

  void choose(size_t /*choice*/) override { browser_.follow(finding_.lead); }

  Browser& browser_;
  Finding finding_;
};

}  // namespace

std::unique_ptr<Overlay> make_finding_page(Browser& browser, Finding finding) {
  return std::make_unique<FindingPage>(browser, std::move(finding));
}

std::unique_ptr<Overlay> make_help_page(Browser& browser) { return std::make_unique<HelpPage>(browser); }

std::unique_ptr<Overlay> make_explanation_page(Browser& browser, LabelPtr process) {
  return std::make_unique<ExplanationPage>(browser, std::move(process));
}

}  // namespace kerntop
