// The keys that ask the user to type something.
#include <array>
#include <climits>
#include <cuchar>

#include "base/failure.hpp"
#include "tui/app.hpp"

namespace kerntop {

using namespace key;  // NOLINT(google-build-using-namespace)

void App::edit_prompt(char32_t key) {
  Prompt& prompt = *prompt_;
  std::string& text = prompt.text;
  if (key == kEscape) {
    text = prompt.first_text;
  } else if (key == kBackspace) {
    while (!text.empty() && (static_cast<unsigned char>(text.back()) & 0xc0U) == 0x80) text.pop_back();
    if (!text.empty()) text.pop_back();
  } else if (key == control('U')) {
    text.clear();
  } else if (key >= ' ' && key < kUp) {
    std::array<char, MB_LEN_MAX> bytes{};
    std::mbstate_t state{};
    if (const size_t count = std::c32rtomb(bytes.data(), key, &state); count <= bytes.size())
      text.append(bytes.data(), count);
  }
  try {
    if (prompt.as_typed || key == kEnter) prompt.accept(text);
    if (key == kEnter || key == kEscape) prompt_.reset();
  } catch (const UsageError& error) {
    message_ = error.what();
  }
}

void App::ask_pids() {
  std::vector<std::string> pids;
  for (const int32_t pid : browser_.typed_filter().pids) pids.push_back(std::to_string(pid));
  prompt_ = {"Pids (none for all)", join(pids, ","), [this](const std::string& text) {
               Filter filter = browser_.typed_filter();
               filter.pids = parse_pids(text);
               browser_.set_typed_filter(filter);
             }};
}

void App::ask_search() {
  const std::string& now = browser_.typed_filter().search;
  const auto accept = [this](const std::string& text) {
    Filter filter = browser_.typed_filter();
    filter.search = text;
    browser_.set_typed_filter(filter);
  };
  prompt_ = {"Search", now, accept, true, now};
}

void App::ask_levels() {
  message_ = "choose from " + join(browser_.tab().spec->dimension_ids(), ",");
  prompt_ = {"Group by", "", [this, choices = message_](const std::string& text) {
               const TabSpec& spec = *browser_.tab().spec;
               const std::vector<std::string> ids = split(text, ", ");
               const auto levels = spec.resolve(ids.empty() ? spec.levels : ids);
               if (!levels) throw UsageError(choices);
               browser_.group_by(*levels);
             }};
}

void App::ask_interval() {
  if (!browser_.feed().live()) {
    message_ = "a file's interval is fixed";
    return;
  }
  prompt_ = {"Interval, such as 2 or 500ms", "", [this](const std::string& text) {
               if (!text.empty()) browser_.feed().set_interval(settings_.interval_ns = parse_delay(text));
             }};
}

void App::ask_user() {
  if (!browser_.tab().spec->dimension(kUser)) {
    message_ = "this tab does not say which user a task has";
    return;
  }
  prompt_ = {"User (none for all)", browser_.typed_filter().user, [this](const std::string& text) {
               Filter filter = browser_.typed_filter();
               filter.user = join(split(text, " "), " ");
               if (settings_.find_users) filter.user = settings_.find_users(filter.user);
               browser_.set_typed_filter(filter);
             }};
}

void App::ask_time() {
  prompt_ = {"Go to, such as 03:00, +90s or -5m", "", [this](const std::string& text) {
               const Feed& feed = browser_.feed();
               std::vector<FrameSummary> frames;
               for (size_t index = feed.begin(); index < feed.end(); ++index) {
                 const FrameSummary& each = feed.summary(index);
                 frames.push_back({.time_ns = each.time_ns,
                                   .interval_ns = each.interval_ns,
                                   .has_events = each.has_events,
                                   .resumes = each.resumes});
               }
               if (!text.empty() && !frames.empty())
                 browser_.seek(feed.begin() + settings_.find_frame(text, frames));
             }};
}

}  // namespace kerntop
