#include "cli/screen.hpp"

#include "base/failure.hpp"
#include "base/thread.hpp"
#include "cli/config_file.hpp"
#include "cli/process.hpp"
#include "cli/user_name.hpp"
#include "tui/app.hpp"
#include "tui/terminal.hpp"

namespace kerntop {

TuiSettings tui_settings(const Options& options, Preferences preferences, const std::string& first_tab) {
  if (preferences.group_by.empty()) preferences.group_by = options.usual_group_by;
  if (preferences.sort.empty()) preferences.sort = options.usual_sort;
  TuiSettings settings;
  settings.preferences = std::move(preferences);
  settings.first_tab = options.screen.first_tab.empty() ? first_tab : options.screen.first_tab;
  settings.hides_machine = options.screen.hides_machine;
  settings.interval_ns = options.input.empty() ? options.interval_ns : 0;
  settings.save = [path = options.screen.config](const TuiSettings& now) {
    save_config(path, now);
    return "saved in " + path;
  };
  settings.find_frame = [](const std::string& time, const std::vector<FrameSummary>& frames) {
    const std::vector<size_t> later = TimeRange{parse_time_point(time), {}}.select(frames, 0);
    return later.empty() ? frames.size() - 1 : later[0];
  };
  settings.find_users = [](const std::string& typed) {
    // The screen waits for this.
    constexpr int64_t kPatienceNs = 500 * kMillisecond;
    try {
      return find_users(typed, kPatienceNs).filter;
    } catch (const Failure& failure) {
      throw UsageError(failure.what());
    }
  };
  return settings;
}

int run_screen(LibraryFeed& feed, const TuiSettings& settings, const std::function<void()>& produce,
               const std::function<void(int)>& end_source) {
  std::exception_ptr source_failure;
  std::thread producer = start_thread("frames", [&] {
    try {
      produce();
    } catch (const std::exception&) {
      source_failure = std::current_exception();
    }
    feed.set_over();
  });
  const int status = report(outcome_of([&] {
    Terminal terminal(StopSignals::watch().stop_fd());
    run_tui(terminal, feed, settings);
    return 0;
  }));
  end_source(status);
  feed.close();
  producer.join();
  if (status == 0 && source_failure) std::rethrow_exception(source_failure);
  return status;
}

}  // namespace kerntop
