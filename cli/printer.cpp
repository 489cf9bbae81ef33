#include "cli/printer.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/process.hpp"

namespace kerntop {
namespace {

Preferences with_tabs(Preferences preferences, const std::vector<std::string>& tabs) {
  preferences.tabs = tabs;
  return preferences;
}

}  // namespace

Printer::Printer(Options options, const Preferences& preferences, std::unique_ptr<Destination> output)
    : options_(std::move(options)),
      followed_(options_.capture.follow),
      output_(std::move(output)),
      writer_(options_.format->make(with_tabs(preferences, options_.tabs))),
      follow_writer_(followed_ ? make_follow_writer(preferences, *options_.format) : nullptr),
      mask_(options_.commands),
      begun_(options_.output_way() == Output::Way::append) {}

// A file that has been rotated begins as the first one did.
void Printer::print(std::string text) {
  rub_out_progress();
  // Each write to a file that is replaced stands alone.
  if (options_.format->replaces_file && !text.empty()) unwritten_.clear();
  text.insert(0, std::exchange(unwritten_, {}));
  const auto preamble = [this] { return followed_ ? follow_writer_->preamble() : writer_->preamble(); };
  try {
    while (!(begun_ ? output_->write(text) : output_->write(preamble() + text))) begun_ = false;
    begun_ = true;
  } catch (const Failure&) {
    keep_unwritten(std::move(text));
    throw;
  }
}

void Printer::keep_unwritten(std::string text) {
  // Days of incidents, or some frames of JSON.
  constexpr size_t kMostKeptBytes = 4 << 20U;
  has_gap_ = has_gap_ || text.size() > kMostKeptBytes;
  if (text.size() <= kMostKeptBytes) unwritten_ = std::move(text);
}

void Printer::warn_once(const std::string& warning) {
  constexpr size_t kEnough = 100;
  if (warning.empty() || warnings_.size() == kEnough || !warnings_.insert(warning).second) return;
  rub_out_progress();
  complain(warning);
}

// For output that has no place to say that its numbers are incomplete.
void Printer::warn_of_gaps(const Frame& frame) {
  for (const SnapshotPtr& tab : with_tabs({}, options_.tabs).shown_tabs(frame)) {
    const Health& health = tab->health;
    if (!health.reason.empty()) {
      warn_once(fmt::format("{} is {}: {}", tab->spec->id, state_name(health.state), health.reason));
    } else if (health.lost > 0) {
      warn_once(tab->spec->id + ": some events were lost");
    }
  }
}

void Printer::add(const FramePtr& given) {
  const FramePtr frame = mask_.apply(given);
  if (followed_ || !options_.format->tells_health) warn_of_gaps(*frame);
  if (followed_) {
    serve();
  } else if (writer_->takes() == Writer::Takes::whole_run) {
    totals_.add(*frame);
  } else if (options_.preferences.cumulative && writer_->takes() == Writer::Takes::any) {
    totals_.add(*frame);
    print(writer_->render(totals_.peek()));
  } else {
    print(writer_->render(*frame));
  }
}

void Printer::serve() {
  constexpr size_t kAtOnce = 32768;
  followed_->ready.clear();
  std::string text;
  size_t count = 0;
  for (std::optional<FaultEvent> event; count < kAtOnce && (event = followed_->events.pop()); ++count)
    text += follow_writer_->render_event(*event);
  if (count == kAtOnce) followed_->ready.signal();
  if (const int64_t lost = followed_->lost.exchange(0)) text += follow_writer_->render_lost(wall_ns(), lost);
  print(std::move(text));
}

void Printer::rub_out_progress() {
  if (progress_width_ > 0)
    write_all(STDERR_FILENO, "\r" + std::string(std::exchange(progress_width_, 0), ' ') + "\r");
}

// On a terminal, progress is one line that is rubbed out before anything else is printed.
void Printer::show(const RunStatus& status) {
  if (tells_troubles_) warn_once(status.trouble);
  rub_out_progress();
  if (status.progress.empty()) return;
  if (isatty(STDERR_FILENO) == 0) return complain(status.progress);
  progress_width_ = display_width(printable(status.progress));
  write_all(STDERR_FILENO, printable(status.progress));
}

void Printer::finish() {
  rub_out_progress();
  if (followed_) serve();
  if (writer_->takes() == Writer::Takes::whole_run && !totals_.empty())
    print(writer_->render(totals_.peek()));
  if (const std::string last = writer_->postscript(); !last.empty() || !unwritten_.empty()) print(last);
  if (has_gap_) fail("the output lacks some frames, because it could not be written for a while");
}

void TroubleLog::show(const RunStatus& status) {
  if (!status.trouble.empty()) complain(status.trouble);
}

}  // namespace kerntop
